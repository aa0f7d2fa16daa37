// The console's sections. Each is loaded when first opened, which spares a function a burst of requests.

/**
 * @typedef {object} Section
 * @property {string} path
 * @property {string} title
 * @property {string} group
 * @property {import("./ui/icons.js").IconName} icon
 * @property {() => Promise<{default: (view: View) => Promise<HTMLElement>}>} load
 */

/** @type {Section[]} */
export const SECTIONS = [
  { group: "Operate", path: "runs", title: "Runs", icon: "run", load: () => import("./pages/runs.js") },
  { group: "Operate", path: "chat", title: "Chat", icon: "message", load: () => import("./pages/chat.js") },
  { group: "Operate", path: "inbox", title: "Inbox", icon: "inbox", load: () => import("./pages/inbox.js") },
  { group: "Operate", path: "queue", title: "Queue", icon: "queue", load: () => import("./pages/queue.js") },
  { group: "Operate", path: "graph", title: "Graph", icon: "graph", load: () => import("./pages/graph.js") },
  { group: "Operate", path: "spend", title: "Spend", icon: "spend", load: () => import("./pages/spend.js") },
  { group: "Build", path: "agents", title: "Agents", icon: "agent", load: () => import("./pages/agents.js") },
  { group: "Build", path: "servers", title: "MCP servers", icon: "server", load: () => import("./pages/servers.js") },
  { group: "Build", path: "skills", title: "Skills", icon: "skill", load: () => import("./pages/skills.js") },
  { group: "Build", path: "memories", title: "Memories", icon: "memory", load: () => import("./pages/memories.js") },
  { group: "Build", path: "triggers", title: "Triggers", icon: "trigger", load: () => import("./pages/triggers.js") },
  {
    group: "Team",
    path: "providers",
    title: "AI Providers",
    icon: "provider",
    load: () => import("./pages/providers.js"),
  },
  {
    group: "Team",
    path: "notifications",
    title: "Notifications",
    icon: "notification",
    load: () => import("./pages/notifications.js"),
  },
  { group: "Team", path: "members", title: "Members", icon: "member", load: () => import("./pages/members.js") },
  { group: "Team", path: "users", title: "Users", icon: "member", load: () => import("./pages/users.js") },
  { group: "Team", path: "audit", title: "Audit log", icon: "audit", load: () => import("./pages/audit.js") },
  { group: "Team", path: "settings", title: "Settings", icon: "settings", load: () => import("./pages/settings.js") },
];
