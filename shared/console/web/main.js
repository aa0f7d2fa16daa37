// Signs in, and draws the page that the address names.

import { address, parseAddress } from "./lib/address.js";
import { Api, ApiError } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { messageOf } from "./lib/format.js";
import { applyTheme, forgetToken, lastTeam, ROLES, saveCallback, savedToken, saveTeam } from "./lib/session.js";
import { SECTIONS } from "./sections.js";
import { makeShell } from "./shell.js";
import { button, empty, link, page, toast, toasts } from "./ui/parts.js";

/** The team chooser's place in an address. No team can have this name. */
const CHOOSER = "-";
/** Where the server sends a browser that comes back from an OAuth server. It is in no menu. */
const CALLBACK = { path: "sign-in", load: () => import("./pages/sign-in.js") };

const root = document.body.appendChild(document.createElement("div"));
let visit = new AbortController();
let shownHash = location.hash;
/** @type {Identity | undefined} */
let me;
/** @type {ReturnType<typeof makeShell> | undefined} */
let shell;
/** @type {View | undefined} */
let view;

/** @param {boolean} isArrival False when the same page is drawn again, which keeps the scroll position. */
async function draw(isArrival) {
  visit.abort();
  takeCallback();
  const { signal } = (visit = new AbortController());
  [shownHash, view] = [location.hash, undefined];
  if (isArrival) for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (isArrival) for (const failed of toasts.querySelectorAll(".bad")) failed.remove();
  root.ariaBusy = "true";
  const content = await contentOf(signal).catch(failure);
  if (signal.aborted) return;
  // A filter changes the address, and must not lose the keyboard by that.
  const inUse = document.activeElement?.ariaLabel;
  fill(shell?.outlet ?? root, content);
  root.ariaBusy = null;
  const heading = content.querySelector("h1");
  document.title = [heading?.textContent, shell?.team, "oa"].filter(Boolean).join(" · ");
  /** @type {HTMLElement[]} */
  const controls = [
    ...content.querySelectorAll("select"),
    ...content.querySelectorAll("button"),
    ...content.querySelectorAll("input"),
  ];
  const start = controls.find((control) => control.autofocus || (inUse && control.ariaLabel === inUse)) ?? heading;
  start?.focus({ preventScroll: true });
  if (isArrival) scrollTo(0, 0);
}

/** Moves a one-time code out of the address at once, since the console may have to ask for a token first. */
function takeCallback() {
  const { path, query } = parseAddress(location.hash);
  const team = query.get("team");
  // A team may have the same name as this page.
  if (path.join("/") !== CALLBACK.path || !team) return;
  saveCallback(query);
  history.replaceState(null, "", address([team, CALLBACK.path]));
}

/** @param {AbortSignal} signal @returns {Promise<HTMLElement>} */
async function contentOf(signal) {
  const token = savedToken();
  if (!token) return (await leaveTeam()).signIn(() => draw(true));
  const identity = (me ??= /** @type {Identity} */ (await new Api(token, [], signal).get(["whoami"])));
  const { path, query } = parseAddress(location.hash);
  const [team = identity.team ?? lastTeam() ?? CHOOSER, section = "runs", ...rest] = path;
  if (team === CHOOSER) return (await leaveTeam()).chooseTeam(new Api(token, [], signal), identity, signOut);

  if (shell?.team === team && shell.token === token) shell.refresh();
  else {
    shell?.close();
    shell = makeShell(token, identity, team, signOut);
    fill(root, shell.node);
    saveTeam(team);
  }
  shell.mark(section);
  const found = [...SECTIONS, CALLBACK].find(({ path }) => path === section);
  if (!found) throw new ApiError(404, "The console has no such page.");
  /** @type {View} */
  const given = (view = {
    api: new Api(token, ["teams", team], signal),
    me: identity,
    team,
    path: rest,
    query,
    signal,
    unsaved: false,
    can: (role) => identity.role === null || ROLES.indexOf(identity.role) >= ROLES.indexOf(role),
    href: (path, query) => address([team, ...path], query),
    go: (path, query) => void (location.hash = given.href(path, query)),
    reload: async () => (signal.aborted ? undefined : draw(false)),
    refreshShell: shell.refresh,
  });
  return (await found.load()).default(given);
}

function leaveTeam() {
  shell?.close();
  shell = undefined;
  return import("./pages/entrance.js");
}

/** @param {unknown} error */
function failure(error) {
  if (error instanceof ApiError && error.status === 404) {
    return page(
      { title: "Not found" },
      empty("search", "Nothing is here", error.message, link(address([CHOOSER]), "Choose a team")),
    );
  }
  const again = button("Reload", () => location.reload());
  return page({ title: "Not loaded" }, empty("warning", "This page could not be loaded", messageOf(error), again));
}

function signOut() {
  forgetToken();
  me = undefined;
  draw(true);
}

addEventListener("hashchange", () => {
  if (view?.unsaved && !confirm("Leave this page and lose your changes?")) history.pushState(null, "", shownHash);
  else draw(true);
});
addEventListener("beforeunload", (event) => view?.unsaved && event.preventDefault());
addEventListener("unauthenticated", () => {
  if (!savedToken()) return;
  signOut();
  toast("Your token is no longer accepted. Sign in again.");
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
  /** @type {HTMLElement | null} */
  const search = root.querySelector("input[type=search]");
  search?.focus();
  if (search) event.preventDefault();
});

applyTheme();
document.body.append(toasts);
draw(true);
