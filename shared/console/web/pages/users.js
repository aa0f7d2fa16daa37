// End users: what the team keeps of one, and its erasure.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { searchBox, textField } from "../ui/fields.js";
import { formDialog } from "../ui/forms.js";
import { badge, button, card, clipped, empty, facts, link, page, rowButton, rowLink } from "../ui/parts.js";
import { table, time, toast } from "../ui/parts.js";
import { noteList } from "./memories.js";

/** The API has no list of users, so they are gathered from so many of the newest runs. */
const RUNS_READ = 200;
const SHOWN = 10;

/** @param {View} view */
export default async function usersPage(view) {
  if (view.path.length) return userPage(view, view.path[0]);
  /** @type {{items: Run[]}} */
  const { items } = await view.api.page(["runs"], { root: true }, RUNS_READ);
  const latest = [...Map.groupBy(items, (run) => run.user)].flatMap(([id, [run]]) => (id ? { id, run } : []));
  /** @type {Column<(typeof latest)[number]>[]} */
  const columns = [
    { title: "User", class: "fill", cell: ({ id }) => rowLink(view.href(["users", id]), id) },
    { title: "Last agent", class: "minor", cell: ({ run }) => clipped(run.agent) },
    { title: "Last run", class: "number", cell: ({ run }) => time(run.created_at) },
  ];
  const next = "A run that names a user has that person's own threads, notes and sign-ins. Find anyone by their id.";
  return page(
    { title: "Users", about: "The people whom your agents work for. They are not members." },
    h("div", "toolbar", userFinder(view)),
    latest.length
      ? card("Seen in recent runs", null, table(columns, latest))
      : empty("member", "No recent run has a user", next, link(view.href(["runs"]), "Open Runs")),
  );
}

/** @param {View} view */
export const userFinder = (view) => searchBox("Open a user by id", "", (id) => id && view.go(["users", id]));

/** @param {View} view @param {string} id */
async function userPage(view, id) {
  /** @type {[string, string]} */
  const back = ["Users", view.href(["users"])];
  const erasures = link(view.href(["audit"], { kind: "user", name: id }), "Erasures in the audit log");
  /** @type {Schemas["User"] | undefined} */
  const user = await view.api.get(["users", id]).catch((error) => {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
  });
  if (!user) {
    const why = "The team has never seen this id, or the user was erased.";
    return page({ title: id, back }, empty("member", "Nothing is kept of this user", why, erasures));
  }
  const first = (/** @type {string} */ list, query = {}) => view.api.page([list], { user: id, ...query }, SHOWN);
  const [runs, threads, notes] = await Promise.all([
    first("runs", { root: true }),
    view.api.all(["threads"], { user: id }),
    first("memories"),
  ]);

  /** @type {Column<Run>[]} */
  const runColumns = [
    { title: "Status", cell: (run) => badge(run.status) },
    { title: "Agent", cell: (run) => rowLink(view.href(["runs", run.id]), run.agent) },
    { title: "Task", class: "fill", cell: (run) => clipped(run.input) },
    { title: "Created", class: "minor number", cell: (run) => time(run.created_at) },
  ];
  /** @type {Column<Schemas["Thread"]>[]} */
  const threadColumns = [
    { title: "Thread", class: "fill", cell: (thread) => rowLink(view.href(["chat", thread.id]), thread.name) },
    { title: "Agent", cell: (thread) => clipped(thread.agent) },
    { title: "Last used", class: "minor number", cell: (thread) => time(thread.last_used_at) },
  ];
  /** @param {string} name */
  const signIn = (name) =>
    h(
      "li",
      {},
      h("span", "grow", name),
      view.can("runner") && rowButton("Sign out", `of ${name}`, () => signOut(view, id, name)),
    );
  const none = h.bind(null, "p", "pad muted", "None.");
  const main = [
    card(
      "Runs",
      runs.next_cursor && link(view.href(["runs"], { user: id }), "All runs"),
      runs.items.length ? table(runColumns, runs.items) : none(),
    ),
    card("Threads", null, threads.length ? table(threadColumns, threads) : none()),
    card(
      "Notes",
      link(view.href(["memories"], { user: id }), "Search or add"),
      notes.items.length ? noteList(view, notes.items) : none(),
      notes.next_cursor && h("p", "pad muted", `The newest ${SHOWN} of ${count(user.notes)}.`),
    ),
  ];
  const details = facts([
    ["First seen", time(user.created_at)],
    ["Threads", threads.length],
    ["Notes", user.notes],
    ["History", erasures],
  ]);
  const side = [
    card("Details", null, details),
    card("Sign-ins", null, user.sign_ins.length ? h("ul", "items", user.sign_ins.map(signIn)) : none()),
  ];
  return page(
    { title: id, back, actions: view.can("admin") && button("Erase", () => erase(view, user, threads.length)) },
    h("div", "split", h("div", "stack", main), h("div", "stack", side)),
  );
}

/** @param {View} view @param {string} id @param {string} server */
function signOut(view, id, server) {
  const action = async () => {
    await view.api.send("DELETE", ["users", id, "sign-ins", server]);
    toast(`${id} is signed out of ${server}.`);
  };
  const question = { title: `Sign ${id} out of ${server}?`, submit: "Sign out", kind: "danger" };
  formDialog(
    { ...question, action, done: view.reload, undo: view.reload },
    h("p", {}, "Their next call to it waits until they sign in again."),
  );
}

/** @param {View} view @param {Schemas["User"]} user @param {number} threads */
function erase(view, { id, notes, sign_ins }, threads) {
  const typed = textField("Type the user's id to confirm", "", { required: true });
  const action = async () => {
    if (typed.value() !== id) throw new Error(`The user's id is ${id}.`);
    await view.api.send("DELETE", ["users", id]);
    toast(`Erased ${id}.`);
  };
  const counted = `${plural(threads, "thread")}, ${plural(notes, "note")} and ${plural(sign_ins.length, "sign-in")}`;
  formDialog(
    {
      title: `Erase ${id}?`,
      submit: "Erase",
      kind: "danger",
      action,
      done: () => view.go(["users"]),
      undo: view.reload,
    },
    h("p", {}, `All their runs, uploads and tokens go, with ${counted}. Live runs are cancelled. It cannot be undone.`),
    h("p", "muted", "Backups keep their data until they expire, and vendors and servers keep what they were sent."),
    typed.node,
  );
}
