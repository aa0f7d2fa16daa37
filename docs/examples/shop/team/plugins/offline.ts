// A chat model made of rules that follow the support agent's instructions. There is no LLM here, and it
// understands nothing: it exists so that the example runs with no key and no network.

globalThis.manifest = { modelProvider: { kindId: "offline-shop", displayName: "Shop rules (no LLM)" } };

interface Order {
  id: number;
  item: string;
  total: number;
  refunded: number;
}

type Move = string | { name: string; input: object };

const PREFERENCE = "Prefers refunds as store credit.";

function nextMove({ messages }: CompletionRequest): Move {
  const turn = messages.slice(messages.findLastIndex((message) => message.role === "user"));
  const said = turn[0].content ?? "";
  const resultOf = (name: string) => {
    const call = turn.flatMap((message) => message.toolCalls ?? []).find((call) => call.name === name);
    return call && (turn.find((message) => message.toolCallId === call.id)?.content ?? "");
  };

  // oa puts the customer's notes in the system prompt.
  const isNoted = messages.some(({ role, content }) => role === "system" && content?.includes(PREFERENCE));
  const asksForCredit = /store credit/i.test(said);
  if (asksForCredit && !isNoted && resultOf("remember") === undefined) {
    return { name: "remember", input: { text: PREFERENCE } };
  }

  const listing = resultOf("shop__listOrders");
  if (listing === undefined) return { name: "shop__listOrders", input: {} };
  const orders = parsed<{ orders?: Order[] }>(listing)?.orders?.filter((order) => order.refunded === 0);
  if (!orders) return "I cannot reach your orders just now.";
  if (orders.length === 0) return "You have no order left to refund.";

  const answer = resultOf("ask_user");
  const order = orders.find(({ id, item }) => [`${id}`, item].some((word) => (answer ?? said).includes(word)));
  if (!order && answer !== undefined) return "That is not one of your orders.";
  if (!order) {
    const choices = orders.map(({ id, item, total }) => `${id}: ${item}, $${total}`);
    return { name: "ask_user", input: { question: "Which order is it?", choices } };
  }

  const to = isNoted || asksForCredit ? "store_credit" : "card";
  const reply = resultOf("shop__refundOrder");
  if (reply === undefined) return { name: "shop__refundOrder", input: { id: order.id, amount: order.total, to } };
  const refunded = parsed<Partial<Order>>(reply)?.refunded;
  if (!refunded) return `I could not refund the ${order.item}.`;
  return `I have refunded $${refunded} for the ${order.item} ${to === "card" ? "to your card" : "as store credit"}.`;
}

/** Nothing, when the call failed or was denied. */
function parsed<T>(result: string): T | undefined {
  try {
    return JSON.parse(result);
  } catch {
    return undefined;
  }
}

const tokens = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4);

globalThis.modelProvider = {
  complete(request) {
    const move = nextMove(request);
    const id = `call_${request.messages.length}`;
    const assistant =
      typeof move === "string"
        ? { text: move, toolCalls: [] }
        : { text: "", toolCalls: [{ id, name: move.name, argumentsJson: JSON.stringify(move.input) }] };
    return {
      schemaVersion: 1,
      assistant,
      usage: { inputTokens: tokens(request), outputTokens: tokens(move), cachedTokens: 0 },
      stopReason: typeof move === "string" ? "stop" : "tool_calls",
    };
  },
};

export {};
