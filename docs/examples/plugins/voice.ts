// Speech both ways, for a vendor whose routes are like OpenAI's. It shows how to send and receive bytes.

globalThis.manifest = {
  modelProvider: { kindId: "voice", displayName: "OpenAI-style voice" },
  egress: [{ setting: "baseUrl" }],
  settings: [
    { key: "apiKey", title: "API key", type: "secret" },
    { key: "baseUrl", title: "Base URL", type: "string", default: "https://api.openai.com/v1" },
    { key: "voice", title: "The voice when none is asked for", type: "string", default: "alloy" },
  ],
};

const EXTENSIONS: Record<string, string> = { "audio/mpeg": "mp3", "audio/mp4": "m4a" };

function post(path: string, contentType: string, body: string | Uint8Array): Promise<HostFetchResponse> {
  const key = host.settings.getSecret("apiKey");
  return host.fetch({
    method: "POST",
    url: String(host.settings.get("baseUrl")).replace(/\/+$/, "") + path,
    headers: { "content-type": contentType, authorization: key && `Bearer ${key}` },
    body,
  });
}

function failure({ status, body }: HostFetchResponse, tools: ModelProviderTools): ModelProviderFailure {
  const kinds: Record<number, ModelProviderFailureKind> = { 401: "keyRejected", 402: "noCredit", 429: "rateLimited" };
  return tools.fail(kinds[status] ?? (status >= 500 ? "unavailable" : "requestRejected"), `${status}: ${body}`);
}

function form(boundary: string, fields: Record<string, string | undefined>, { url, contentType }: Recording): Uint8Array {
  const part = (name: string) => `--${boundary}\r\nContent-Disposition: form-data; name="${name}"`;
  const texts = Object.entries(fields).map(([name, value]) => (value ? `${part(name)}\r\n\r\n${value}\r\n` : ""));
  const filename = `audio.${EXTENSIONS[contentType] ?? contentType.replace("audio/", "")}`;
  const head = `${texts.join("")}${part("file")}; filename="${filename}"\r\nContent-Type: ${contentType}\r\n\r\n`;
  const [start, end] = [head, `\r\n--${boundary}--\r\n`].map((text) => new TextEncoder().encode(text));
  const audio = Uint8Array.fromBase64(url.slice(url.indexOf(",") + 1));
  const whole = new Uint8Array(start.length + audio.length + end.length);
  whole.set(start);
  whole.set(audio, start.length);
  whole.set(end, start.length + audio.length);
  return whole;
}

globalThis.modelProvider = {
  async transcribe({ model, audio, language }, tools) {
    const boundary = crypto.randomUUID();
    const body = form(boundary, { model, language }, audio);
    const response = await post("/audio/transcriptions", `multipart/form-data; boundary=${boundary}`, body);
    if (response.status !== 200) return failure(response, tools);
    const heard = JSON.parse(response.body) as { text: string; duration?: number; usage?: { seconds?: number } };
    return { text: heard.text, seconds: heard.usage?.seconds ?? heard.duration };
  },

  async speak({ model, text, voice }, tools) {
    const body = JSON.stringify({ model, input: text, voice: voice ?? host.settings.get("voice") });
    const response = await post("/audio/speech", "application/json", body);
    if (response.status !== 200) return failure(response, tools);
    const contentType = response.headers["content-type"] ?? "audio/mpeg";
    return { audio: { url: `data:${contentType};base64,${response.bytes.toBase64()}`, contentType } };
  },
};

export {};
