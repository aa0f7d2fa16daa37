// Line icons on a 16 by 16 grid.

import { svg } from "../lib/dom.js";

/** @param {number} x @param {number} y @param {number} r */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  run: "M4.5 2.8v10.4L13 8z",
  approval: "M8 1.8 2.8 3.6v4c0 3.2 2.2 5.5 5.2 6.6 3-1.1 5.2-3.4 5.2-6.6v-4zM5.8 8l1.6 1.6 2.9-3.1",
  agent:
    "M4 5h8a1.5 1.5 0 0 1 1.5 1.5V12a1.5 1.5 0 0 1-1.5 1.5H4A1.5 1.5 0 0 1 2.5 12V6.5A1.5 1.5 0 0 1 4 5zM8 5V2.2M6 8.5v1.3M10 8.5v1.3",
  graph: `${ring(3.5, 8, 1.8)}${ring(12.3, 3.5, 1.8)}${ring(12.3, 12.5, 1.8)}M5.2 7.2l5.4-2.9M5.2 8.8l5.4 2.9`,
  spend: "M2.5 2.5v11h11M6 10.5V8M9 10.5v-6M12 10.5v-4",
  provider: "M4.5 4.5h7v7h-7zM6.5 2v2.5M9.5 2v2.5M6.5 11.5V14M9.5 11.5V14M2 6.5h2.5M2 9.5h2.5M11.5 6.5H14M11.5 9.5H14",
  server: "M2.5 2.8h11v4.2h-11zM2.5 9h11v4.2h-11zM5 4.9h.1M5 11.1h.1",
  skill: "M8 4.2C7 3 5 2.8 2.2 3v9.5c2.8-.2 4.8 0 5.8 1 1-1 3-1.2 5.8-1V3C11 2.8 9 3 8 4.2zv9.3",
  tool: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  trigger: "M9 1.8 3.2 9.2h4.3L7 14.2l5.8-7.4H8.5z",
  notification: "M4 6.5a4 4 0 0 1 8 0c0 3.5 1.3 4.8 1.3 4.8H2.7S4 10 4 6.5zM6.8 13.7h2.4",
  member: `${ring(8, 5.2, 2.7)}M2.8 13.7c.5-2.4 2.5-3.5 5.2-3.5s4.7 1.1 5.2 3.5`,
  settings: `M2 4.5h6.5M12.3 4.5H14M2 11.5h1.7M7.5 11.5H14${ring(10.4, 4.5, 1.8)}${ring(5.6, 11.5, 1.8)}`,
  memory: "M4 2.2h8v11.6l-4-3-4 3z",
  audit: "M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2.5",
  model: "M8 2c.6 3.6 2.4 5.4 6 6-3.6.6-5.4 2.4-6 6-.6-3.6-2.4-5.4-6-6 3.6-.6 5.4-2.4 6-6z",
  message: "M2.5 3h11v8H7.5l-3 2.5V11h-2z",
  clock: `${ring(8, 8, 5.7)}M8 4.8V8l2.2 1.4`,
  delegate: "M3.5 2.5V8a2 2 0 0 0 2 2H13M10 7l3 3-3 3",
  retry: "M13.2 8a5.2 5.2 0 1 1-1.7-3.85L13 5.5M13.2 2.3v3.4H9.8",
  warning: "M8 2.2 1.7 13.3h12.6zM8 6.5v3M8 11.4v.1",
  search: `${ring(7, 7, 4.5)}M10.4 10.4l3.3 3.3`,
  theme: "M13.5 9.5a5.8 5.8 0 0 1-7-7 5.8 5.8 0 1 0 7 7z",
  leave: "M6 2.5H3v11h3M10.5 5l3 3-3 3M13.5 8h-7",
  switch: "M5 6l3-3 3 3M5 10l3 3 3-3",
  inbox: "M2.2 9 4 3h8l1.8 6v4H2.2zM2.2 9h3.3l.8 1.6h3.4l.8-1.6h3.3",
  queue: "M2.5 4h.1M2.5 8h.1M2.5 12h.1M5.5 4h8M5.5 8h8M5.5 12h8",
  fork: `${ring(4, 3.3, 1.5)}${ring(12, 3.3, 1.5)}M4 4.8V14M12 4.8C12 9 4 7.5 4 11.5`,
  attach: "M13 7.5 8 12.6a3.1 3.1 0 0 1-4.5-4.4l5.3-5.3a2.1 2.1 0 0 1 3 3L6.6 11a1 1 0 0 1-1.5-1.4L9.8 5",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  check: "M3 8.5 6.5 12 13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  plus: "M8 3v10M3 8h10",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
