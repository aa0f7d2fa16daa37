// Numbers, times and values as text.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });
const exactDollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 12 });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** For the round numbers of an axis. @param {number} value */
export const abridged = (value) => compact.format(value);

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return plural(bytes, "byte");
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {Usage} usage */
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;

/** @param {number | null | undefined} usd Null is an unpriced model, which is not the same as free. */
export function money(usd) {
  if (usd == null) return "–";
  return usd > 0 && usd < 0.0001 ? "<$0.0001" : dollars.format(usd);
}

/** An amount that someone set, with every digit. @param {number | null | undefined} usd */
export const price = (usd) => (usd == null ? "–" : exactDollars.format(usd));

/** Marks a figure that rests on an estimate. @param {Pick<Usage, "estimated">} usage @param {string} figure */
export const approximate = ({ estimated }, figure) => (estimated ? `≈${figure}` : figure);

/** What a cost leaves out, if anything. @param {Usage} usage */
export const unpriced = ({ unpriced_calls: calls }) => (calls ? `leaves out ${plural(calls, "unpriced call")}` : "");

/** With a plus when there were unpriced calls too. @param {Pick<Usage, "cost_usd" | "unpriced_calls" | "estimated">} usage */
export const cost = (usage) =>
  usage.cost_usd === null ? money(null) : approximate(usage, money(usage.cost_usd)) + (usage.unpriced_calls ? "+" : "");

/** @param {string} from @param {string | null} to Now, when null. */
export function elapsed(from, to) {
  const milliseconds = Math.max(0, (to ? Date.parse(to) : Date.now()) - Date.parse(from));
  const seconds = Math.floor(milliseconds / 1000);
  if (to && seconds < 1) return `${milliseconds} ms`;
  if (seconds < 60) return `${to ? (milliseconds / 1000).toFixed(1) : seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** @param {string} time */
export function fromNow(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? "within a minute" : "just now";
  if (Math.abs(minutes) < 60) return relative.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return relative.format(Math.round(minutes / 1440), "day");
}

/** Turns `keyRejected` and `key_rejected` into "key rejected". @param {string} code */
export const words = (code) => code.replace(/_|(?=[A-Z])/g, " ").toLowerCase();

/**
 * What draws nothing, passes for a space or has no agreed look: controls, formats, private and unassigned code
 * points, separators, and the few letters and symbols that are blank, such as Braille's.
 */
const HIDDEN =
  /(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{13441}\u{13442}\u{1d159}]|\u{16fe4}/gu;

/** Writes the characters that hide or reorder text as escapes. @param {string} text */
export const revealed = (text) =>
  text.replace(HIDDEN, (hidden) =>
    hidden
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );

/** JSON in which what is read is what is sent. @param {unknown} value @param {number} [indent] */
export const json = (value, indent = 2) => revealed(JSON.stringify(value, null, indent) ?? "");

/** @param {string | ModelChoice} model */
export const modelName = (model) => (typeof model === "string" ? model : model.name);

/** @param {Run} run */
export const isLive = (run) => run.finished_at === null;

/** Every run is queued for a moment, even with nothing ahead of it. */
const STARTING_MILLISECONDS = 10_000;

/** Likely to have news soon. @param {Run} run */
export const isWorking = ({ status, created_at }) =>
  status === "running" || (status === "queued" && Date.now() - Date.parse(created_at) < STARTING_MILLISECONDS);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
