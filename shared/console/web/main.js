// Signs in, and draws the page that the address names.

import { address, parseAddress } from "./lib/address.js";
import { Api, ApiError } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { bookmark } from "./lib/focus.js";
import { messageOf } from "./lib/format.js";
import {
  applyTheme,
  forgetToken,
  lastTeam,
  outlivesTab,
  ROLES,
  saveCallback,
  savedToken,
  saveTeam,
} from "./lib/session.js";
import { askForToken } from "./pages/renewal.js";
import { SECTIONS } from "./sections.js";
import { makeShell } from "./shell.js";
import { holdsTyping } from "./ui/forms.js";
import { button, empty, link, page, toast, toasts } from "./ui/parts.js";
import { tokenNotice } from "./ui/token-notice.js";

/** The team chooser's place in an address. No team can have this name. */
const CHOOSER = "-";
/** Where the server sends a browser that comes back from an OAuth server. It is in no menu. */
const CALLBACK = { path: "sign-in", load: () => import("./pages/sign-in.js") };
/** Pages that are tabs of a section, and not in the menu themselves. */
const TABS = [
  { path: "apis", of: "servers", load: () => import("./pages/servers/apis.js") },
  { path: "sign-ins", of: "servers", load: () => import("./pages/servers/sign-ins.js") },
];

const root = document.body.appendChild(document.createElement("div"));
let visit = new AbortController();
let shownHash = location.hash;
let arrivals = 0;
/** Where a page has itself asked to go, as it does from a dialog that has done its work. */
let ownMove = "";
/** The page shows the buttons of a role that the member no longer has. */
let isOutdated = false;
let staysSignedIn = false;
/** @type {Identity | undefined} */
let me;
/** @type {ReturnType<typeof makeShell> | undefined} */
let shell;
/** @type {View | undefined} */
let view;

/** @param {boolean} isArrival False when the same page is drawn again, which keeps the scroll position. */
async function draw(isArrival) {
  // Ending the visit locks its form, which drops the keyboard.
  const markAtStart = bookmark(shell?.outlet ?? root);
  visit.abort();
  takeCallback();
  const { signal } = (visit = new AbortController());
  [shownHash, view, ownMove, isOutdated] = [location.hash, undefined, "", false];
  if (isArrival) arrivals++;
  if (isArrival) for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (isArrival) for (const failed of toasts.querySelectorAll(".bad")) failed.remove();
  root.ariaBusy = "true";
  /** @type {Set<EventTarget | null>} */
  const typedIn = new Set();
  root.addEventListener("input", ({ target }) => root.ariaBusy && typedIn.add(target), { signal });
  const content = await contentOf(signal).catch(failure);
  if (signal.aborted) return;
  const mark = bookmark(shell?.outlet ?? root) ?? markAtStart;
  fill(shell?.outlet ?? root, content);
  root.ariaBusy = null;
  const heading = content.querySelector("h1");
  document.title = [heading?.textContent, shell?.team, "oa"].filter(Boolean).join(" · ");
  // A filter changes the address, and must not lose the keyboard by that, or what was typed in it since.
  const twin = !isArrival || mark?.control.matches("select, [type=search]") ? mark?.twinIn(content) : undefined;
  if (twin instanceof HTMLInputElement && mark?.control instanceof HTMLInputElement && typedIn.has(mark.control)) {
    twin.value = mark.control.value;
    twin.dispatchEvent(new Event("input"));
  }
  /** @type {HTMLElement | null} */
  const start = twin ?? content.querySelector("[autofocus]") ?? heading;
  if (isArrival || document.activeElement === document.body) start?.focus({ preventScroll: true });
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
  staysSignedIn = outlivesTab(token);
  const identity = (me ??= /** @type {Identity} */ (await new Api(token, [], signal).get(["whoami"])));
  const { path, query } = parseAddress(location.hash);
  const [team = identity.team ?? lastTeam() ?? CHOOSER, section = "runs", ...rest] = path;
  if (team === CHOOSER) return (await leaveTeam()).chooseTeam(new Api(token, [], signal), identity, signOut);

  if (shell?.team === team && shell.token === token) shell.refresh();
  else {
    shell?.close();
    shell = makeShell(token, identity, team, leave, followRole);
    fill(root, shell.node);
    saveTeam(team);
  }
  shell.mark(TABS.find(({ path }) => path === section)?.of ?? section);
  const arrival = arrivals;
  const found = [...SECTIONS, ...TABS, CALLBACK].find(({ path }) => path === section);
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
    here: (query) => given.href([section, ...rest], query),
    go(path, query) {
      if (arrival === arrivals) location.hash = ownMove = given.href(path, query);
    },
    remember(query) {
      if (arrival === arrivals) history.replaceState(history.state, "", (shownHash = given.here(query)));
    },
    // A late reply to something else must not wipe a form that is being filled in.
    reload: async () => (arrival === arrivals && (view === given || !view?.unsaved) ? draw(false) : undefined),
    refreshShell: shell.refresh,
  });
  return (await found.load()).default(given);
}

/** @param {Identity} now */
function followRole(now) {
  if (me && now.role !== me.role) {
    [me, isOutdated] = [now, true];
    toast(`Your role is now ${now.role}.`);
  }
  catchUp();
}

/** Draws the page again for a new role, once that would lose nothing. */
function catchUp() {
  if (isOutdated && !view?.unsaved && !holdsTyping(root) && !document.querySelector("dialog[open]")) draw(false);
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

/** Signs out, unless the user would rather keep what they have typed. */
function leave() {
  if (!view?.unsaved || confirm("Sign out and lose your changes?")) signOut();
}

function signOut() {
  forgetToken();
  me = undefined;
  draw(true);
}

const hasTypedDialog = () => [...document.querySelectorAll("dialog[open]")].some(holdsTyping);

addEventListener("hashchange", () => {
  const wouldLose = view?.unsaved || (location.hash !== ownMove && hasTypedDialog());
  if (wouldLose && !confirm("Leave this page and lose your changes?")) history.pushState(null, "", shownHash);
  else draw(true);
});
addEventListener("beforeunload", (event) => (view?.unsaved || hasTypedDialog()) && event.preventDefault());
addEventListener("unauthenticated", (event) => {
  // A page that is being left has given up its typing already.
  if (view && !root.ariaBusy && (view.unsaved || holdsTyping(document.body))) {
    if (!toasts.querySelector(".refused-token")) toasts.append(tokenNotice("toast"));
    return;
  }
  if (!savedToken()) return;
  // Another tab has since stored a token that may be good.
  if (event instanceof CustomEvent && event.detail !== savedToken()) {
    me = undefined;
    draw(true);
    return;
  }
  signOut();
  toast("Your token is no longer accepted. Sign in again.");
});
addEventListener("token-wanted", () => view && askForToken(view, staysSignedIn));
addEventListener("close", catchUp, { capture: true });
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
