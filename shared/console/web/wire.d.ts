// Short names for the API's types. Some differ from the API's own, where the browser has taken that name.

type Schemas = import("./openapi.js").components["schemas"];

type Agent = Schemas["Agent"];
type ApiGrant = Schemas["ApiGrant"];
type Approval = Schemas["Approval"];
type AuditEntry = Schemas["AuditEntry"];
type Delivery = Schemas["Delivery"];
type EventPage = Schemas["EventList"];
type GraphEdge = Schemas["Edge"];
type GraphNode = Schemas["Node"];
type Hit = Schemas["Hit"];
type HttpApi = Schemas["Api"];
type Identity = Schemas["Whoami"];
type Limits = Schemas["Limits"];
type Manifest = Schemas["Manifest"];
type Member = Schemas["Member"];
type Model = Schemas["Model"];
type ModelChoice = Schemas["ModelOptions"];
type ModelType = Schemas["ModelType"];
type Note = Schemas["Note"];
type NotificationUrl = Schemas["Notification"];
type Picture = Schemas["Graph"];
type Provider = Schemas["Provider"];
type ProviderKind = Schemas["ProviderKind"];
type PublishedPlugin = Schemas["Plugin"];
type Role = Schemas["Role"];
type Run = Schemas["Run"];
type RunEvent = Schemas["Event"];
type Server = Schemas["McpServer"];
type ServerGrant = Schemas["ServerGrant"];
type Setting = Schemas["Setting"];
type Settings = Schemas["Settings"];
type Skill = Schemas["Skill"];
type Spend = Schemas["Spend"];
type Status = Schemas["Status"];
type Tool = Schemas["Tool"];
type Trigger = Schemas["Trigger"];
type Usage = Schemas["Usage"];
type UsageReport = Schemas["UsageReport"];
type Wait = Schemas["Wait"];
type WaitRequest = Schemas["WaitRequest"];

type EventOf<T> = Extract<RunEvent, { type: T }>;
type List<T> = Omit<Schemas["RunList"], "items"> & { items: T[] };
