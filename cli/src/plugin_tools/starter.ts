// A provider kind for oa. As it stands it echoes the last message; put the vendor's call in `complete`.

globalThis.manifest = {
  modelProvider: { kindId: "my-vendor", displayName: "my-vendor" },
  egress: [{ setting: "baseUrl" }],
  settings: [
    { key: "apiKey", title: "API key", type: "secret" },
    { key: "baseUrl", title: "Base URL", type: "string", default: "https://api.example.com" },
  ],
};

globalThis.modelProvider.complete = async (request, tools) => {
  // const response = await host.fetch({
  //   method: "POST",
  //   url: `${host.settings.get("baseUrl")}/v1/chat`,
  //   headers: { authorization: `Bearer ${host.settings.getSecret("apiKey")}`, "content-type": "application/json" },
  //   body: JSON.stringify({ model: request.model, messages: request.messages }),
  // });
  // if (response.status === 401) return tools.fail("keyRejected", response.body);
  const text = request.messages.at(-1)?.content;
  if (!text) return tools.fail("requestRejected", "there is nothing to echo");
  return {
    schemaVersion: 1,
    assistant: { text, toolCalls: [] },
    usage: { inputTokens: text.length / 4, outputTokens: text.length / 4, cachedTokens: 0 },
    stopReason: "stop",
  };
};

export {};
