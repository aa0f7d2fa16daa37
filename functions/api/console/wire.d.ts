// What the console reads of the API's replies. /openapi.json describes them whole.

type Role = "viewer" | "runner" | "approver" | "editor" | "admin";
type Status = "queued" | "running" | "waiting" | "succeeded" | "failed" | "cancelled";
type ModelType = "chat" | "decision" | "embedding";
type Scalar = string | number | boolean;

interface List<T> {
  items: T[];
  next_cursor: string | null;
}

interface Named {
  name: string;
  created_at: string;
  updated_at: string;
}

interface Identity {
  name: string;
  team: string | null;
  role: Role | null;
  operator: boolean;
  host: "local" | "aws";
  version: string;
}

interface Member extends Named {
  role: Role;
  token?: string;
}

interface Limits {
  max_live_runs: number | null;
  monthly_budget_usd: number | null;
}

interface Settings extends Limits {
  default_model: string | null;
  decision_model: string | null;
  embedding_model: string | null;
  search: { kind: string; url: string | null } | null;
  retention_days: number;
  operator_limits: Limits;
  bedrock_role: boolean;
  secrets_set: string[];
}

interface ModelChoice {
  name: string;
  max_tokens?: number;
  temperature?: number;
  top_p?: number;
  stop?: string[];
  thinking?: string;
}

interface ServerGrant {
  name: string;
  allow?: string[] | null;
  ask?: (string | { tool: string; when: object })[];
}

interface Definition {
  name: string;
  description: string;
  instructions: string;
  model: string | ModelChoice;
  pattern: string;
  max_steps: number;
  token_budget: number;
  tree_token_budget?: number;
  output_schema?: unknown;
  parser: boolean;
  parser_model?: string | ModelChoice;
  steer_continuations: number;
  delegation: string;
  delegates: string[];
  web: boolean;
  decide: boolean;
  mcp_servers: ServerGrant[];
  skills: string[];
  tool_selection: string;
}

interface Agent extends Definition, Named {
  version: number;
  changed_by: string;
  warnings?: string[];
}

interface Server extends Named {
  url: string | null;
  command: string[] | null;
  secrets_set: string[];
  protocol: string;
  tool_count: number;
  discovered_at: string;
  warnings?: string[];
}

interface Tool {
  name: string;
  description: string;
  input_schema: unknown;
  repeatable: boolean;
  set_aside?: string;
}

interface Skill extends Named {
  description: string;
  files: Record<string, { sha256: string; bytes: number }>;
}

interface Setting {
  key: string;
  title: string;
  type: "string" | "secret" | "enum" | "number" | "boolean";
  options?: string[];
  default?: Scalar;
  required?: boolean;
}

interface Manifest {
  kind_id: string;
  display_name: string;
  model_types: ModelType[];
  egress: (string | { setting: string })[];
  settings: Setting[];
}

interface ProviderKind extends Manifest {
  label: string;
  plugin: boolean;
}

interface PublishedPlugin {
  kind_id: string;
  display_name: string;
  version: number;
  manifest: Manifest;
  source?: string;
  warnings?: string[];
  updated_at: string;
}

interface Model {
  id: string;
  type: ModelType;
  prices?: Record<string, number | null> | null;
}

interface Alert {
  kind: string;
  message: string;
  since: string;
}

interface Provider extends Named {
  kind: string;
  settings: Record<string, Scalar>;
  secrets_set: string[];
  timeouts: Record<string, number>;
  models: Model[];
  supplied: boolean;
  alert: Alert | null;
}

interface Usage {
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  cost_usd: number | null;
}

interface Approval {
  id: string;
  run: string;
  root_run: string;
  agent: string;
  tool: string;
  arguments: unknown;
  approved_arguments: unknown;
  status: string;
  expires_at: string;
  decided_by: string | null;
  reason: string | null;
}

interface RunError {
  code: string;
  message: string;
}

interface Run {
  id: string;
  agent: string;
  agent_version: number;
  thread: string | null;
  parent: string | null;
  root: string;
  status: Status;
  input: string;
  output: string | null;
  output_json: unknown;
  steps: number;
  usage: Usage;
  tree_usage: Usage;
  unread_messages: string[];
  pending_approvals: Approval[];
  trigger: string | null;
  retry_of: string | null;
  started_by: string;
  created_at: string;
  finished_at: string | null;
}

type RunEvent = { seq: number; at: string } & (
  | { type: "started"; agent: string; model: string }
  | {
      type: "model_reply";
      step: number;
      purpose: string;
      text: string;
      thinking?: string;
      stop_reason: string;
      usage: Usage;
    }
  | { type: "tool_call"; call: string; tool: string; arguments: unknown }
  | { type: "tool_result"; call: string; output: string; is_error: boolean }
  | { type: "delegated"; call: string; agent: string; run: string }
  | { type: "message"; text: string; by: string }
  | { type: "approval_requested"; approval: Approval }
  | { type: "approval_decided"; approval: Approval }
  | { type: "retrying"; attempt: number; code: string; message: string; retry_at: string }
  | { type: "compacted"; messages: number }
  | { type: "finished"; status: Status; output: string | null; error: RunError | null }
);

type EventOf<T> = Extract<RunEvent, { type: T }>;

interface EventPage {
  items: RunEvent[];
  deltas: { request: number; offset: number; text: string }[];
  finished: boolean;
}

interface Trigger extends Named {
  agent: string;
  input: string;
  cron: string | null;
  time_zone: string;
  overlap: string;
  when: object;
  thread: string | null;
  enabled: boolean;
  secrets_set: string[];
  next_at: string | null;
}

interface Delivery {
  id: string;
  at: string;
  source: string;
  outcome: string;
  run: string | null;
  detail: string | null;
}

interface NotificationUrl extends Named {
  url: string;
  events: string[];
  last_attempt: { at: string; delivered: boolean; detail: string } | null;
}

interface GraphNode {
  id: string;
  kind: "agent" | "server" | "skill" | "tool";
  name: string;
  description: string;
  handled: number;
  delegates_to_team?: boolean;
}

interface GraphEdge {
  from: string;
  to: string;
  kind: "grant" | "delegation" | "use" | "provides";
}

interface Picture {
  nodes: GraphNode[];
  edges: GraphEdge[];
  truncated: boolean;
}

interface Hit {
  kind: "agent" | "tool" | "skill";
  name: string;
  description: string;
  score: number;
  why: string;
  server?: string;
}

interface Spend {
  day: string;
  agent: string | null;
  model: string;
  usage: Usage;
}

interface UsageReport extends List<Spend> {
  since: string;
  total: Usage;
  month_cost_usd: number;
  monthly_budget_usd: number | null;
}
