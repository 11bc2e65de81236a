// A workflow's steps as a graph, with a column for each stage.

import { h, svg } from "../dom.js";
import { SHAPES } from "./icons.js";
import { look } from "./status.js";

/** @import { GraphNode } from "../types.js" */

const [ROW, RADIUS, TOP, LETTER, LONGEST] = [68, 13, 30, 6.6, 22];

/** @type {WeakMap<Element, number>} */
const centred = new WeakMap();

/**
 * Puts each step as near to the row of what it needs as there is room for.
 * @param {GraphNode[]} nodes
 */
function place(nodes) {
  /** @type {Map<string, { x: number, y: number, stage: number }>} */
  const places = new Map();
  /** @type {GraphNode[][]} */
  const stages = [];
  for (const node of nodes) (stages[node.stage - 1] ??= []).push(node);
  let [width, height] = [0, 0];
  const roomy = Math.max(72, Math.min(140, Math.min(960, innerWidth - 320) / stages.length));
  for (const stage of stages) {
    const longest = Math.min(LONGEST, Math.max(...stage.map((node) => node.name.length)));
    const column = Math.max(roomy, longest * LETTER + 20);
    const wish = (/** @type {GraphNode} */ node) => Math.min(...node.needs.map((need) => places.get(need)?.y ?? TOP), node.needs.length ? Infinity : TOP);
    let free = TOP;
    for (const node of stage.sort((one, other) => wish(one) - wish(other))) {
      const y = Math.max(free, wish(node));
      places.set(node.name, { x: width + column / 2, y, stage: node.stage });
      free = y + ROW;
    }
    [width, height] = [width + column, Math.max(height, free - TOP + 6)];
  }
  return { places, width, height };
}

/**
 * @param {GraphNode[]} nodes
 * @param {(name: string) => { status: string, note: string, href?: string, current?: boolean }} describe
 */
export function graph(nodes, describe) {
  const { places, width, height } = place(nodes);
  const at = (/** @type {string} */ name) => places.get(name) ?? { x: 0, y: 0, stage: 0 };

  const edge = (/** @type {string} */ from, /** @type {string} */ to) => {
    const [a, b] = [at(from), at(to)];
    const [start, end] = [a.x + RADIUS, b.x - RADIUS];
    // An edge that passes other stages goes over their steps, not through them.
    const over = Math.min(a.y, b.y) - RADIUS - 9;
    const middle = (start + end) / 2;
    const path = b.stage - a.stage > 1
      ? `C${start + 24} ${a.y} ${start + 12} ${over} ${start + 40} ${over}H${end - 40}C${end - 12} ${over} ${end - 24} ${b.y} ${end} ${b.y}`
      : `C${middle} ${a.y} ${middle} ${b.y} ${end} ${b.y}`;
    const passed = describe(from).status === "succeeded" && !["pending", "skipped"].includes(describe(to).status);
    return svg(`path.edge.${passed ? "passed" : ""}`, { d: `M${start} ${a.y}${path}` });
  };

  const step = (/** @type {GraphNode} */ { name }) => {
    const [{ x, y }, { status, note, href, current }] = [at(name), describe(name)];
    const [tone, shape] = look(status);
    // The timeline has the same links, so the keyboard need not pass each of these on its way to a decision.
    return svg(`${href ? "a" : "g"}.node.${tone}`, { href, tabindex: href && -1, "aria-current": current && "true", "aria-label": href && `${name}, ${status}` },
      svg("g", { transform: `translate(${x} ${y})` },
        svg("title", {}, name),
        svg("circle.ring", { r: RADIUS + 4 }),
        svg("circle.disc", { r: RADIUS }),
        svg("g", { transform: "translate(-8 -8)" }, svg(`path.shape.is-${shape}`, { d: SHAPES[shape] })),
        svg("text", { y: RADIUS + 17 }, name.length > LONGEST ? `${name.slice(0, LONGEST - 1)}…` : name),
        svg("text.note", { y: RADIUS + 30 }, note)));
  };

  const tall = height + 12;
  const active = nodes.find(({ name }) => ["running", "asking", "failed", "stopped", "waiting"].includes(describe(name).status));
  const focus = active ? at(active.name).x / width : 0;
  // Where the graph is wider than its frame, it scrolls to the step that the run has come to.
  requestAnimationFrame(() => {
    const frame = document.querySelector(".graph");
    if (!frame || centred.get(frame) === focus) return;
    centred.set(frame, focus);
    frame.scrollLeft = focus * frame.scrollWidth - frame.clientWidth / 2;
  });
  return h("div.graph", { tabindex: 0, role: "group", "aria-label": "The steps as a graph", "data-key": "graph" },
    svg("svg", { viewBox: `0 0 ${width} ${tall}`, style: `width:${width}px;min-width:${width * 0.85}px` },
      nodes.map((node) => node.needs.map((need) => edge(need, node.name))), nodes.map(step)));
}
