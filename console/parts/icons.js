// Line icons on a grid of 16.

import { svg } from "../dom.js";

/** @type {Record<string, string>} */
export const SHAPES = {
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 2h3l1-2H14",
  runs: "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5zM6.75 5.5v5l3.75-2.5z",
  incidents: "M1.5 8.5h3l2-5.5l3 10l2-4.5h3",
  workflows: "M2 2.5h4.5v4H2zM9.5 9.5H14v4H9.5zM4.25 6.5v3a2 2 0 0 0 2 2H9.5",
  memory: "M8 4C6.5 2.75 4.5 2.5 2 2.75v9.5C4.5 12 6.5 12.25 8 13.5c1.5-1.25 3.5-1.5 6-1.25v-9.5C11.5 2.5 9.5 2.75 8 4zM8 4v9.5",
  funnel: "M2 3h12L9.5 8.5v4l-3 1.5V8.5z",
  leave: "M6.5 2.5H3v11h3.5M6.5 8H14M11 5l3 3l-3 3",
  check: "M3.5 8.5l3 3l6-7",
  cross: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  clock: "M8 2a6 6 0 1 0 0 12a6 6 0 0 0 0-12zM8 5v3.25l2 1.25",
  person: "M8 3a2.25 2.25 0 1 0 0 4.5a2.25 2.25 0 0 0 0-4.5zM3.75 12.75a4.25 3.25 0 0 1 8.5 0",
  pause: "M6 4.5v7M10 4.5v7",
  dash: "M4.5 8h7",
  dot: "M8 8h.01",
  spin: "M8 3a5 5 0 1 1-5 5",
  stop: "M8 4v5M8 12h.01",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  again: "M13 8a5 5 0 1 1-1.75-3.8M12 1.75v3H9",
  next: "M6 3.5L10.5 8L6 12.5",
};

/** @param {string} name */
export function icon(name) {
  const shape = svg("path", { d: SHAPES[name] });
  return svg(`svg.icon.is-${name}`, { viewBox: "0 0 16 16", "aria-hidden": "true" }, shape);
}
