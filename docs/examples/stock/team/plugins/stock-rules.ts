// A chat model made of rules that follow the restock agent's instructions. There is no LLM here, and it
// understands nothing: it exists so that the example runs with no key and no network.

globalThis.manifest = { modelProvider: { kindId: "stock-rules", displayName: "Stock rules (no LLM)" } };

type Move = string | { name: string; input: object }[];

function nextMove({ messages }: CompletionRequest): Move {
  const turn = messages.slice(messages.findLastIndex((message) => message.role === "user"));
  const [listing, ...orders] = turn.filter(({ role }) => role === "tool").map(({ content }) => content ?? "");
  if (listing === undefined) return [{ name: "stock__low_stock", input: {} }];
  if (listing.startsWith("Error")) return `I cannot see the stock. ${listing}`;
  if (orders.length > 0) return orders.join("\n");

  const low: { item: string; missing: number }[] = JSON.parse(listing);
  if (low.length === 0) return "Nothing needs ordering.";
  return low.map(({ item, missing }) => ({ name: "stock__reorder", input: { item, quantity: missing } }));
}

const tokens = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4);

globalThis.modelProvider = {
  complete(request) {
    const move = nextMove(request);
    const isAnswer = typeof move === "string";
    const toolCalls = (isAnswer ? [] : move).map(({ name, input }, position) => ({
      id: `call_${request.messages.length}_${position}`,
      name,
      argumentsJson: JSON.stringify(input),
    }));
    return {
      schemaVersion: 1,
      assistant: { text: isAnswer ? move : "", toolCalls },
      usage: { inputTokens: tokens(request), outputTokens: tokens(move), cachedTokens: 0 },
      stopReason: isAnswer ? "stop" : "tool_calls",
    };
  },
};

export {};
