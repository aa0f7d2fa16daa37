// The globals of an oa plugin. Use it with "lib": ["ES2024"] and no other types: a plugin has
// neither Node's globals nor a browser's.

declare var manifest: PluginManifest;
/** Already there and empty. Add handlers to it, or replace it. */
declare var modelProvider: ModelProvider;
declare var host: PluginHost;

interface PluginManifest {
  modelProvider?: {
    /** The kind's permanent name. */
    kindId: string;
    displayName: string;
    /** Of other media, `complete` is given the text, a transcript or a note. */
    mediaSupport?: MediaType[] | Partial<Record<MediaType, boolean>>;
  };
  /** The only hosts that may be fetched: `HOST`, `HOST:PORT`, or the host of a URL setting. */
  egress?: (string | { setting: string })[];
  settings?: PluginSetting[];
}

interface PluginSetting {
  key: string;
  title: string;
  type: "string" | "secret" | "enum" | "number" | "boolean";
  /** The values of an `enum`. */
  options?: string[];
  default?: string | number | boolean;
  required?: boolean;
}

interface PluginHost {
  /** The values of the provider being called. An unset one is its default, or undefined. */
  settings: {
    get(key: string): string | number | boolean | undefined;
    getSecret(key: string): string | undefined;
  };
  /** Any status is a reply. It throws when there is none, or the host is not in `egress`. */
  fetch(request: HostFetchRequest): Promise<HostFetchResponse>;
  models: { list(): TeamModel[] };
}

interface HostFetchRequest {
  method?: string;
  url: string | URL;
  headers?: Record<string, string | undefined> | [string, string][] | Map<string, string>;
  body?: string | ArrayBuffer | ArrayBufferView;
}

interface HostFetchResponse {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string>;
  /** As UTF-8. */
  body: string;
  readonly bytes: Uint8Array;
}

interface TeamModel {
  /** `PROVIDER/MODEL`. */
  name: string;
  provider: string;
  id: string;
  type: "chat" | "decision" | "embedding" | "transcription" | "speech";
}

type ModelProviderHandler<Request, Reply> = (
  request: Request,
  tools: ModelProviderTools,
) => Reply | ModelProviderFailure | Promise<Reply | ModelProviderFailure>;

/** Set all of `noul`, `choose` and `score`, or none. */
interface ModelProvider {
  complete?: ModelProviderHandler<CompletionRequest, CompletionResponse>;
  noul?: ModelProviderHandler<DecisionRequest<NoulQuestion>, DecisionResponse<NoulAnswer>>;
  choose?: ModelProviderHandler<DecisionRequest<ChoiceQuestion>, DecisionResponse<ChoiceAnswer>>;
  score?: ModelProviderHandler<DecisionRequest<ScoreQuestion>, DecisionResponse<ScoreAnswer>>;
  embed?: ModelProviderHandler<EmbeddingRequest, EmbeddingResponse>;
  transcribe?: ModelProviderHandler<TranscriptionRequest, TranscriptionResponse>;
  speak?: ModelProviderHandler<SpeechRequest, SpeechResponse>;
}

/** `rateLimited` and `unavailable` are retried. All but `requestRejected` raise an alert. */
type ModelProviderFailureKind = "keyRejected" | "noCredit" | "rateLimited" | "unavailable" | "requestRejected";

interface ModelProviderTools {
  /** Makes a failure for the handler to return. */
  fail(
    kind: ModelProviderFailureKind,
    message: string,
    details?: {
      /** How long to wait before the next attempt. */
      retryAfterMs?: number;
      /** With `requestRejected`: the conversation is too long, so summarise it and try again. */
      contextOverflow?: boolean;
    },
  ): ModelProviderFailure;
}

interface ModelProviderFailure {
  readonly failure: true;
  readonly kind: ModelProviderFailureKind;
  readonly message: string;
}

type MediaType = "image" | "audio" | "pdf";

interface CompletionRequest {
  schemaVersion: 1;
  model: string;
  messages: CompletionMessage[];
  tools: { name: string; description: string; parametersJsonSchema: string }[];
  params: {
    temperature: number | null;
    maxTokens: number | null;
    topP: number | null;
    stop: string[] | null;
    thinking: "default" | "off" | "low" | "medium" | "high";
  };
}

interface CompletionMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string | null;
  toolCalls?: CompletionToolCall[];
  toolCallId?: string;
  /** Each `url` is a `data:` URL. */
  media?: { type: MediaType; url: string; contentType: string }[];
  thinking?: CompletionThinking;
}

interface CompletionToolCall {
  id: string;
  name: string;
  argumentsJson: string;
}

/** Handed back untouched on later turns. */
interface CompletionThinking {
  text: string;
  replayJson: string;
}

interface CompletionResponse {
  schemaVersion: 1;
  assistant: { text: string | null; toolCalls: CompletionToolCall[]; thinking?: CompletionThinking };
  /** `inputTokens` includes the cached and cache-write tokens. */
  usage: { inputTokens: number; outputTokens: number; cachedTokens: number; cacheWriteTokens?: number };
  stopReason: "stop" | "tool_calls" | "length" | "content_filter" | "error";
}

interface DecisionRequest<Question> {
  model: string;
  state: string | Record<string, unknown> | unknown[];
  questions: Question[];
}

interface DecisionResponse<Answer> {
  /** One for each question, in order. */
  answers: Answer[];
  inputTokens: number;
}

interface NoulQuestion {
  instructions: string;
  trueMeans?: string;
  falseMeans?: string;
}

interface NoulAnswer {
  probability: number;
}

interface ChoiceQuestion {
  instructions: string;
  options: { key: string; description?: string }[];
}

interface ChoiceAnswer {
  choice: string;
  /** By key. */
  probabilities: Record<string, number>;
}

interface ScoreQuestion {
  instructions: string;
  /** The lowest first. */
  levels: string[];
}

interface ScoreAnswer {
  /** The expected level, from 0. */
  score: number;
  /** One for each level. */
  probabilities: number[];
}

interface EmbeddingRequest {
  model: string;
  inputs: string[];
}

interface EmbeddingResponse {
  vectors: number[][];
  inputTokens: number;
}

interface Recording {
  /** A `data:` URL in base64. */
  url: string;
  contentType: string;
}

interface TranscriptionRequest {
  model: string;
  audio: Recording;
  /** ISO 639-1. Without it, the model finds out. */
  language?: string;
}

interface TranscriptionResponse {
  text: string;
  /** What is charged for. Without it, oa estimates the length. */
  seconds?: number;
}

interface SpeechRequest {
  model: string;
  text: string;
  voice?: string;
}

interface SpeechResponse {
  audio: Recording;
}

interface Uint8Array {
  toBase64(): string;
}

interface Uint8ArrayConstructor {
  fromBase64(base64: string): Uint8Array;
}

/** Shown by `oa plugins test`, and by nothing else. */
declare var console: Record<
  | ("log" | "info" | "warn" | "error" | "debug" | "trace" | "dir" | "table" | "group" | "groupCollapsed" | "assert")
  // These show nothing.
  | ("groupEnd" | "time" | "timeLog" | "timeEnd" | "count" | "countReset" | "clear"),
  (...values: unknown[]) => void
>;
declare var crypto: { randomUUID(): string; getRandomValues<View extends ArrayBufferView>(view: View): View };
declare function setTimeout(callback: (...values: never[]) => void, milliseconds?: number): number;
declare function clearTimeout(timer: number): void;
declare function structuredClone<Value>(value: Value): Value;
declare function atob(base64: string): string;
declare function btoa(bytes: string): string;

declare class TextEncoder {
  encode(text?: string): Uint8Array;
}

declare class TextDecoder {
  constructor(label?: "utf-8");
  decode(bytes?: ArrayBuffer | ArrayBufferView): string;
}

declare class URL {
  constructor(url: string | URL, base?: string | URL);
  static canParse(url: string, base?: string): boolean;
  readonly origin: string;
  readonly searchParams: URLSearchParams;
  href: string;
  protocol: string;
  username: string;
  password: string;
  host: string;
  hostname: string;
  port: string;
  pathname: string;
  search: string;
  hash: string;
}

declare class URLSearchParams {
  constructor(init?: string | Iterable<[string, string]> | Record<string, string>);
  readonly size: number;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string): boolean;
  set(name: string, value: string): void;
  append(name: string, value: string): void;
  delete(name: string): void;
  sort(): void;
  forEach(visit: (value: string, name: string) => void): void;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  entries(): IterableIterator<[string, string]>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}
