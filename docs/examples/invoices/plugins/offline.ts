// A chat model that does as the reconcile skill says. There is no LLM here, and it understands nothing: it
// exists so that the example runs with no key and no network.

globalThis.manifest = { modelProvider: { kindId: "offline-invoices", displayName: "Invoice rules (no LLM)" } };

type Move = string | { name: string; input: object };

function nextMove({ messages }: CompletionRequest): Move {
  const turn = messages.slice(messages.findLastIndex((message) => message.role === "user"));
  const [skill, ...results] = turn.filter(({ role }) => role === "tool").map(({ content }) => content ?? "");
  if (skill === undefined) return { name: "load_skill", input: { name: "reconcile" } };

  const commands = [...skill.matchAll(/Run `(.+?)`/g)].map(([, command]) => command);
  const last = results.at(-1);
  if (last !== undefined && !/is owed|^Wrote|no output/.test(last)) return `I could not finish: ${last}`;
  if (results.length < commands.length) return { name: "bash", input: { command: commands[results.length] } };
  return results[0].includes("is owed") ? results[0].trim() : "Every invoice is paid.";
}

const tokens = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4);

globalThis.modelProvider = {
  complete(request) {
    const move = nextMove(request);
    const isAnswer = typeof move === "string";
    const id = `call_${request.messages.length}`;
    return {
      schemaVersion: 1,
      assistant: {
        text: isAnswer ? move : "",
        toolCalls: isAnswer ? [] : [{ id, name: move.name, argumentsJson: JSON.stringify(move.input) }],
      },
      usage: { inputTokens: tokens(request), outputTokens: tokens(move), cachedTokens: 0 },
      stopReason: isAnswer ? "stop" : "tool_calls",
    };
  },
};

export {};
