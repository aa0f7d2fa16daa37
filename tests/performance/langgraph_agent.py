"""The workload on LangGraph: `create_agent`, a SQLite checkpoint before each step, one MCP connection.

Each line of standard input is `TURNS AT_ONCE`, and is answered with the seconds that those runs took.
"""

import asyncio
import functools
import sys
import time
import uuid
from typing import Any

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def run(agent: Any) -> None:
    config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": 10_000}
    state = await agent.ainvoke({"messages": [("user", "go")]}, config, durability="sync")
    assert state["messages"][-1].content == "done"


async def main(peers: str, database: str) -> None:
    client = MultiServerMCPClient({"peer": {"transport": "streamable_http", "url": f"{peers}/mcp"}})
    async with client.session("peer") as session, AsyncSqliteSaver.from_conn_string(database) as saver:
        tools = await load_mcp_tools(session)
        await saver.setup()

        @functools.cache
        def agent_of(turns: int) -> Any:
            model = ChatOpenAI(model=f"turns-{turns}", base_url=f"{peers}/v1", api_key="none")
            return create_agent(model, tools, checkpointer=saver)

        agent_of(10)
        print("ready", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            turns, at_once = map(int, line.split())
            agent = agent_of(turns)
            began = time.perf_counter()
            await asyncio.gather(*(run(agent) for _ in range(at_once)))
            print(time.perf_counter() - began, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
