// Chat and embeddings through Ollama's own API, on ollama.com or on a server of yours.
// Unlike the Chat Completions route of the same server, it can set the size of the context.

globalThis.manifest = {
  modelProvider: { kindId: "ollama-native", displayName: "Ollama", mediaSupport: ["image"] },
  egress: [{ setting: "baseUrl" }],
  settings: [
    { key: "apiKey", title: "API key", type: "secret" },
    { key: "baseUrl", title: "Base URL", type: "string", default: "https://ollama.com" },
    { key: "contextTokens", title: "Context size, in tokens", type: "number" },
  ],
};

interface ChatReply {
  message: {
    content?: string;
    thinking?: string;
    tool_calls?: { function: { name: string; arguments: object } }[];
  };
  done_reason?: string;
  prompt_eval_count?: number;
  eval_count?: number;
}

async function post<Reply>(path: string, body: object, tools: ModelProviderTools): Promise<Reply | ModelProviderFailure> {
  const key = host.settings.getSecret("apiKey");
  const response = await host.fetch({
    method: "POST",
    url: String(host.settings.get("baseUrl")).replace(/\/+$/, "") + path,
    headers: { "content-type": "application/json", authorization: key && `Bearer ${key}` },
    body: JSON.stringify(body),
  });
  if (response.status === 200) return JSON.parse(response.body) as Reply;
  const retryAfterMs = Number(response.headers["retry-after"]) * 1000 || undefined;
  return tools.fail(failureKind(response.status), `${response.status}: ${response.body}`, { retryAfterMs });
}

function failureKind(status: number): ModelProviderFailureKind {
  if (status === 401 || status === 403) return "keyRejected";
  if (status === 402) return "noCredit";
  if (status === 429) return "rateLimited";
  return status >= 500 ? "unavailable" : "requestRejected";
}

function chatMessages(messages: CompletionMessage[]): object[] {
  // Ollama pairs a result with its call by the tool's name.
  const names = new Map(messages.flatMap((message) => message.toolCalls ?? []).map((call) => [call.id, call.name]));
  return messages.map((message) => ({
    role: message.role,
    content: message.content ?? "",
    thinking: message.thinking?.text,
    images: message.media?.map((image) => image.url.slice(image.url.indexOf(",") + 1)),
    tool_name: message.toolCallId && names.get(message.toolCallId),
    tool_calls: message.toolCalls?.map((call) => ({
      function: { name: call.name, arguments: JSON.parse(call.argumentsJson) },
    })),
  }));
}

globalThis.modelProvider = {
  async complete({ model, messages, tools: offered, params }, tools) {
    const body = {
      model,
      stream: false,
      messages: chatMessages(messages),
      tools: offered.map(({ name, description, parametersJsonSchema }) => ({
        type: "function",
        function: { name, description, parameters: JSON.parse(parametersJsonSchema) },
      })),
      think: params.thinking === "default" ? undefined : params.thinking !== "off" && params.thinking,
      options: {
        num_ctx: host.settings.get("contextTokens"),
        num_predict: params.maxTokens ?? undefined,
        temperature: params.temperature ?? undefined,
        top_p: params.topP ?? undefined,
        stop: params.stop ?? undefined,
      },
    };
    const reply = await post<ChatReply>("/api/chat", body, tools);
    if ("failure" in reply) return reply;

    if (reply.done_reason !== "stop" && reply.done_reason !== "length") {
      return tools.fail("unavailable", `the model stopped with ${reply.done_reason}`);
    }

    const { content, thinking, tool_calls } = reply.message;
    const toolCalls = (tool_calls ?? []).map((call, index) => ({
      id: `call_${messages.length}_${index}`,
      name: call.function.name,
      argumentsJson: JSON.stringify(call.function.arguments),
    }));
    return {
      schemaVersion: 1,
      assistant: { text: content ?? "", toolCalls, thinking: thinking ? { text: thinking, replayJson: "{}" } : undefined },
      usage: { inputTokens: reply.prompt_eval_count ?? 0, outputTokens: reply.eval_count ?? 0, cachedTokens: 0 },
      stopReason: reply.done_reason === "length" ? "length" : toolCalls.length > 0 ? "tool_calls" : "stop",
    };
  },

  async embed({ model, inputs }, tools) {
    type Embedded = { embeddings: number[][]; prompt_eval_count?: number };
    const reply = await post<Embedded>("/api/embed", { model, input: inputs }, tools);
    return "failure" in reply ? reply : { vectors: reply.embeddings, inputTokens: reply.prompt_eval_count ?? 0 };
  },
};

export {};
