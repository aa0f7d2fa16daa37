// The types of what interpreter.rs and the files here hand to each other.

interface Native {
  print(line: string): void;
  random(): number;
  web(): Record<string, unknown>;
}

interface WebNative {
  parseUrl(input: string, base: string | undefined): string | undefined;
  urlPart(href: string, part: string): string;
  withUrlPart(href: string, part: string, value: string): string;
  parseQuery(query: string): [string, string][];
  encodeQueryPart(text: string): string;
  decodeUtf8(bytes: string): string;
}

// TypeScript's own library does not have these yet.
interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): value is { rawJSON: string };
}

interface Uint8Array {
  toBase64(): string;
}

interface Uint8ArrayConstructor {
  fromBase64(text: string): Uint8Array;
}

// These come from web.js.
declare const TextEncoder: new () => { encode(text?: string): Uint8Array };
declare const TextDecoder: new () => { decode(bytes: Uint8Array): string };

interface Bridge {
  /** A value as a person or a model would read it. */
  show(value: unknown): string;
  json(value: unknown): string;
  /** Queues a question for the host, and gives the promise of its answer. */
  ask(question: object, replacer?: (value: unknown) => unknown): Promise<unknown>;
  take(): string;
  settle(question: number, succeeded: boolean, value: unknown): void;
}

type Driver<Input> = (bridge: Bridge, input: Input, load: () => unknown) => Promise<string>;

interface Fetched {
  status: number;
  headers: Record<string, string>;
  /** One of these two is set. */
  text?: string;
  base64?: string;
}

interface PluginInput {
  settings: Record<string, unknown>;
  secrets: Record<string, string>;
  models: object[];
  handlers: string[];
  /** Null when the plugin is being published. */
  call: { handler: string; request: unknown } | null;
}
