// The notes that agents keep, on users or of their own.

import { h } from "../lib/dom.js";
import { filterBar, selectField, shownWhen, textField } from "../ui/fields.js";
import { formDialog } from "../ui/forms.js";
import { paged } from "../ui/paged.js";
import { addButton, card, empty, link, notice, page, prose, rowButton, time, toast } from "../ui/parts.js";

/** @param {View} view */
export default async function memoriesPage(view) {
  const { user, agent, q } = Object.fromEntries(view.query);
  /** @type {Agent[]} */
  const agents = await view.api.all(["agents"]);
  const hasOwner = Boolean(user || agent);
  const add = view.can("runner") && addButton("Add note", () => addNote(view, agents, { user, agent }));
  const none = hasOwner
    ? empty("search", "No notes match", "Try other words, or another owner.", link(view.here({}), "Show all notes"))
    : empty(
        "memory",
        "No notes yet",
        "An agent writes them once its definition keeps notes, and its later runs start with those that fit.",
        link(view.href(["agents"]), "Open Agents"),
      );
  const list = await paged(view, ["memories"], {
    query: { user, agent, q: hasOwner ? q : undefined },
    draw: (/** @type {Note[]} */ notes) => card(null, null, noteList(view, notes)),
    none,
  });

  const names = new Set([...agents.map(({ name }) => name), agent].filter(Boolean));
  return page(
    { title: "Memories", about: "Notes last across threads, and retention does not remove them.", actions: add },
    filterBar(view, [
      ["q", "Search the notes"],
      ["user", "User's id"],
      ["agent", "Filter by agent", [["", "Any agent"], ...names]],
    ]),
    q && !hasOwner && notice("warn", "A search is of one owner's notes. Give a user's id, or choose an agent."),
    list,
  );
}

/** @param {View} view @param {Note[]} notes */
export function noteList(view, notes) {
  /** @param {Note} note */
  const row = (note) => {
    const { text, user, agent, run, at } = note;
    const owner = user ? ["On ", link(view.href(["users", user]), user)] : `Of the agent ${agent}`;
    const writer = run ? link(view.href(["runs", run]), `a run of ${agent}`) : "a member";
    return h(
      "li",
      {},
      h("div", "grow", prose(text), h("small", {}, owner, ", written by ", writer, ", ", time(at))),
      view.can(user ? "runner" : "editor") &&
        rowButton("Delete", `the note ${text.slice(0, 40)}`, () => deleteNote(view, note)),
    );
  };
  return h("ul", "items", notes.map(row));
}

/** @param {View} view @param {Note} note */
function deleteNote(view, { id, text }) {
  const action = async () => {
    await view.api.send("DELETE", ["memories", id]);
    toast("Deleted the note.");
  };
  formDialog(
    { title: "Delete this note?", submit: "Delete", kind: "danger", action, done: view.reload, undo: view.reload },
    prose(text),
    h("p", "muted", "Runs that have already read it keep what they read."),
  );
}

/** @param {View} view @param {Agent[]} agents @param {{user?: string, agent?: string}} owner */
function addNote(view, agents, owner) {
  const mayChoose = view.can("editor") && agents.length > 0;
  const whose = selectField(
    "Whose note",
    [
      ["user", "A user's, for every agent that keeps notes on users"],
      ["agent", "An agent's own"],
    ],
    mayChoose && owner.agent && !owner.user ? "agent" : "user",
  );
  const user = textField("User", owner.user, { required: true, hint: "Your own id for the person." });
  const agent = selectField(
    "Agent",
    agents.map(({ name, memory }) => [name, memory === "agent" ? name : `${name} (does not read notes of its own)`]),
    owner.agent,
  );
  const text = textField("Note", "", { rows: 4, required: true, hint: "One fact or wish, in up to 2 KiB." });
  const chosen = () => (whose.value() === "user" ? { user: user.value() } : { agent: agent.value() });
  formDialog(
    {
      title: "Add a note",
      submit: "Add",
      action: () => view.api.send("POST", ["memories"], { ...chosen(), text: text.value() }),
      done: () => {
        toast("Added the note.");
        return view.here(chosen()) === location.hash ? view.reload() : view.go(["memories"], chosen());
      },
      undo: ({ id }) => view.api.send("DELETE", ["memories", id]),
    },
    mayChoose && whose.node,
    shownWhen(whose, (kind) => kind === "user", user.node),
    shownWhen(whose, (kind) => kind === "agent", agent.node),
    text.node,
  );
}
