// Decision models from TypeSafe's System One API, such as `jev-latest`.
// The wire format is that of the `typesafe-sdk` package on PyPI.

globalThis.manifest = {
  modelProvider: { kindId: "typesafe", displayName: "TypeSafe System One" },
  egress: [{ setting: "baseUrl" }],
  settings: [
    { key: "apiKey", title: "API key", type: "secret", required: true },
    { key: "baseUrl", title: "Base URL", type: "string", default: "https://api.typesafe.ai" },
  ],
};

const FAILURES: Record<number, ModelProviderFailureKind> = {
  401: "keyRejected",
  402: "noCredit",
  403: "keyRejected",
  408: "unavailable",
  429: "rateLimited",
};

/** Makes a handler from how one type of question is written, and how its answer is read. */
function handler<Question, WireAnswer, Answer>(
  write: (question: Question) => object,
  read: (answer: WireAnswer, question: Question) => Answer,
): ModelProviderHandler<DecisionRequest<Question>, DecisionResponse<Answer>> {
  return async ({ model, state, questions }, tools) => {
    // System One takes questions by name, and may answer them in any order.
    const named = Object.fromEntries(questions.map((question, index) => [`q${index}`, write(question)]));
    const { status, headers, body } = await host.fetch({
      method: "POST",
      url: String(host.settings.get("baseUrl")).replace(/\/+$/, "") + "/v1/systemone",
      headers: { authorization: `Bearer ${host.settings.getSecret("apiKey")}`, "content-type": "application/json" },
      body: JSON.stringify({ model, state, questions: named }),
    });
    if (status !== 200) {
      const kind = FAILURES[status] ?? (status >= 500 ? "unavailable" : "requestRejected");
      const retryAfterMs = Number(headers["retry-after-ms"]) || Number(headers["retry-after"]) * 1000 || undefined;
      return tools.fail(kind, `${status}: ${body}`, { retryAfterMs });
    }
    const reply: { answers: Record<string, WireAnswer>; usage: { input_tokens: number } } = JSON.parse(body);
    return {
      answers: questions.map((question, index) => read(reply.answers[`q${index}`], question)),
      inputTokens: reply.usage.input_tokens,
    };
  };
}

globalThis.modelProvider = {
  noul: handler(
    ({ instructions, trueMeans, falseMeans }: NoulQuestion) => ({
      type: "noul",
      instructions,
      criteria: trueMeans || falseMeans ? { true: trueMeans, false: falseMeans } : undefined,
    }),
    (answer: { noul: number }) => ({ probability: answer.noul }),
  ),

  choose: handler(
    ({ instructions, options }: ChoiceQuestion) => ({
      type: "choice",
      instructions,
      criteria: Object.fromEntries(options.map(({ key, description }) => [key, description ?? null])),
    }),
    ({ choice, probabilities }: ChoiceAnswer) => ({ choice, probabilities }),
  ),

  score: handler(
    ({ instructions, levels }: ScoreQuestion) => ({ type: "score", instructions, criteria: levels }),
    ({ score, probabilities }: { score: number; probabilities: Record<string, number> }, { levels }) => ({
      score,
      probabilities: levels.map((_, level) => probabilities[level] ?? 0),
    }),
  ),
};

export {};
