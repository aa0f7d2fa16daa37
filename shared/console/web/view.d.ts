// The types that the console's own modules share.

type Scalar = string | number | boolean;
type Child = Node | string | number | false | null | undefined | Child[];
type Params = Record<string, Scalar | null | undefined>;

/** What a page is given. */
interface View {
  /** Calls routes under the team. */
  api: import("./lib/api.js").Api;
  me: Identity;
  team: string;
  /** The path after the section: `["triage", "versions"]`. */
  path: string[];
  query: URLSearchParams;
  /** Aborts when the page is left. */
  signal: AbortSignal;
  can(role: Role): boolean;
  href(path: string[], query?: Params): string;
  /** The address of this page with another query. */
  here(query: Params): string;
  /** Does nothing once the user has gone elsewhere. */
  go(path: string[], query?: Params): void;
  /** Puts a query in the address without drawing the page again, so that Back returns to it. */
  remember(query: Params): void;
  /** Draws the page again from the API. */
  reload(): Promise<void>;
  /** Reads the alerts and the count of approvals again. */
  refreshShell(): void;
  /** Leaving the page asks first while this is set. */
  unsaved: boolean;
}

/** A control and the value that it stands for. `value` throws what the user must correct. */
interface Field<T> {
  node: HTMLElement;
  value(): T;
}

/** A table's column. A `minor` one is left out on a phone, and a `fill` one takes the spare width. */
interface Column<T> {
  title: string;
  cell(row: T): Child;
  class?: string;
}

interface JSON {
  rawJSON?(text: string): unknown;
  isRawJSON?(value: unknown): boolean;
}
