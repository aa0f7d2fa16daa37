// A chat model and a decision model made of word-matching rules. There is no LLM here, and it
// understands nothing: it exists so that oa can be tried with no key and no network.
//
// As a chat model it takes the first of these steps that it has the tool for and has not taken:
//   1. `load_skill`, for the listed skill that shares most words with the task;
//   2. `decide`, among the skill's `- key: description` lines and on its numbered levels;
//   3. `find_agents`, if it has no skill, as `hub` has none;
//   4. `delegate`, to the key that was chosen or the first agent that was found.
// Then it answers with what the delegate said, or with the skill's best-matching paragraph.

globalThis.manifest = { modelProvider: { kindId: "offline", displayName: "Offline rules (no LLM)" } };

type Option = ChoiceQuestion["options"][number];

const COMMON = new Set("and are but can for from has have not our that the their them they this was with you your".split(" "));

/** Words are cut to five letters, so that "charged" meets "charges". */
function stems(text: string): Set<string> {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu) ?? [];
  return new Set(words.filter((word) => !COMMON.has(word)).map((word) => word.replace(/s$/, "").slice(0, 5)));
}

/** How likely each candidate is: every word shared with `state` makes it four times as likely. */
function odds(state: unknown, candidates: string[]): number[] {
  const known = stems(JSON.stringify(state));
  const weights = candidates.map((text) => 4 ** Math.min([...stems(text)].filter((stem) => known.has(stem)).length, 20));
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  return weights.map((weight) => weight / total);
}

const likeliest = (chances: number[]) => chances.indexOf(Math.max(...chances));
const rounded = (value: number) => Math.round(value * 100) / 100;
const tokens = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4);

function choose(state: unknown, options: Option[]): ChoiceAnswer {
  const chances = odds(state, options.map(({ key, description }) => `${key} ${description ?? ""}`));
  const probabilities = Object.fromEntries(options.map(({ key }, index) => [key, rounded(chances[index])]));
  return { choice: options[likeliest(chances)].key, probabilities };
}

function score(state: unknown, levels: string[]): ScoreAnswer {
  const chances = odds(state, levels);
  const expected = chances.reduce((sum, chance, level) => sum + chance * level, 0);
  return { score: rounded(expected), probabilities: chances.map(rounded) };
}

function listed(text: string): Option[] {
  return [...text.matchAll(/^- ([\w-]+): (.+)$/gm)].map(([, key, description]) => ({ key, description }));
}

function nextMove({ messages, tools }: CompletionRequest): string | { name: string; input: object } {
  const turn = messages.slice(messages.findLastIndex((message) => message.role === "user"));
  const task = turn[0].content ?? "";
  const resultOf = (name: string) => {
    const call = turn.flatMap((message) => message.toolCalls ?? []).find((call) => call.name === name);
    return call && (turn.find((message) => message.toolCallId === call.id)?.content ?? "");
  };
  const isDue = (name: string) => tools.some((tool) => tool.name === name) && resultOf(name) === undefined;

  const sections = messages.find((message) => message.role === "system")?.content?.split("\n\n");
  const skills = listed(sections?.findLast((section) => section.includes("load_skill")) ?? "");
  if (isDue("load_skill") && skills.length > 0) {
    return { name: "load_skill", input: { name: choose(task, skills).choice } };
  }

  const skill = resultOf("load_skill") ?? "";
  const options = listed(skill);
  const levels = [...skill.matchAll(/^\d+\. (.+)$/gm)].map(([, level]) => level);
  if (isDue("decide") && options.length > 1) {
    const questions: object[] = [{ type: "choose", instructions: "Which of these fits best?", options }];
    if (levels.length > 1) questions.push({ type: "score", instructions: "Which level fits best?", levels });
    return { name: "decide", input: { state: task, questions } };
  }

  if (isDue("find_agents") && skills.length === 0) return { name: "find_agents", input: { query: task } };

  const [chosen, scored] = parsed<{ answers: [ChoiceAnswer?, ScoreAnswer?] }>(resultOf("decide"))?.answers ?? [];
  const agent = chosen?.choice ?? parsed<{ name: string }[]>(resultOf("find_agents"))?.[0]?.name;
  if (isDue("delegate") && agent) return { name: "delegate", input: { agent, task } };

  const paragraphs = skill.split(/\n\s*\n/).filter((paragraph) => /^\p{L}/u.test(paragraph.trim()));
  const quoted = paragraphs[likeliest(odds(task, paragraphs))]?.replace(/\s+/g, " ").trim();
  return [
    chosen && `Route: ${chosen.choice} (probability ${chosen.probabilities[chosen.choice]})`,
    scored && `Level: ${levels[likeliest(scored.probabilities)].split(":")[0]}`,
    resultOf("delegate") ?? `${quoted ?? "No rule covers this task."}\n(Chosen by word matching, with no LLM.)`,
  ].filter(Boolean).join("\n");
}

/** Nothing, when the tool was not called or failed. */
function parsed<T>(result: string | undefined): T | undefined {
  try {
    return JSON.parse(result ?? "");
  } catch {
    return undefined;
  }
}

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

  noul: ({ state, questions }) => ({
    answers: questions.map(({ instructions, trueMeans, falseMeans }) => ({
      probability: rounded(odds(state, [trueMeans ?? instructions, falseMeans ?? ""])[0]),
    })),
    inputTokens: tokens([state, questions]),
  }),

  choose: ({ state, questions }) => ({
    answers: questions.map(({ options }) => choose(state, options)),
    inputTokens: tokens([state, questions]),
  }),

  score: ({ state, questions }) => ({
    answers: questions.map(({ levels }) => score(state, levels)),
    inputTokens: tokens([state, questions]),
  }),
};

export {};
