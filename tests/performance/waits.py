"""Waiting for a state, where nothing announces it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from bench import PATIENCE_SECONDS


async def until(is_so: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not is_so():
            await asyncio.sleep(0.02)


async def until_full(count: Callable[[], int], most: int) -> int:
    """Until the count is `most`, or has stopped rising: oa may bound it below that."""
    await until(count)
    seen, seen_at = 0, 0.0
    while seen < most and (count() > seen or time.monotonic() - seen_at < 2):
        if count() > seen:
            seen, seen_at = count(), time.monotonic()
        await asyncio.sleep(0.02)
    return seen


async def seconds_for(work: Awaitable[object], patience: float = 30) -> float:
    """Infinite for work that outlasts the patience, so that its row is still printed, as missed."""
    began = time.perf_counter()
    try:
        await asyncio.wait_for(work, patience)
    except TimeoutError:
        return math.inf
    return time.perf_counter() - began
