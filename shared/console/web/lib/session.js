// What the browser keeps: the token, the last team, the theme, and what an OAuth server sent it back with.

const [TOKEN, TEAM, THEME, CALLBACK] = ["oa.token", "oa.team", "oa.theme", "oa.callback"];

/** @type {Role[]} Each role has the permissions of those before it. */
export const ROLES = ["viewer", "runner", "approver", "editor", "admin"];

export const savedToken = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

/** @param {string} token */
export const outlivesTab = (token) => localStorage.getItem(TOKEN) === token;

/** @param {string} token @param {boolean} outlivesTab */
export const saveToken = (token, outlivesTab) => (outlivesTab ? localStorage : sessionStorage).setItem(TOKEN, token);

/** @param {string} old @param {string} token */
export function replaceToken(old, token) {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(TOKEN) === old) storage.setItem(TOKEN, token);
  }
}

export function forgetToken() {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN);
  localStorage.removeItem(TEAM);
}

export const lastTeam = () => localStorage.getItem(TEAM);

/** @param {string} team */
export const saveTeam = (team) => localStorage.setItem(TEAM, team);

/** @param {URLSearchParams} query */
export const saveCallback = (query) => sessionStorage.setItem(CALLBACK, String(query));

export const savedCallback = () => new URLSearchParams(sessionStorage.getItem(CALLBACK) ?? "");

export const forgetCallback = () => sessionStorage.removeItem(CALLBACK);

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

/** Coming back to the system's own theme follows the system again. */
export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(THEME) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, next);
  applyTheme();
}
