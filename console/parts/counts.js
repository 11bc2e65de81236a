// An incident's occurrences over time, as bars that end at the present.

import { h } from "../dom.js";
import { counted, moment, span } from "./words.js";

/** @import { Counts } from "../types.js" */

/** Joins buckets until all of them, and the present, fit in `slots`. @param {Counts} history @param {number} slots */
function spread({ bucket_seconds, counts }, slots) {
  const bucket = bucket_seconds * 1000;
  const times = counts.map(({ at }) => Date.parse(at));
  const end = (Math.floor(Math.max(Date.now(), ...times) / bucket) + 1) * bucket;
  const width = bucket * Math.max(1, Math.ceil((end - Math.min(end, ...times)) / bucket / slots));
  const start = end - slots * width;
  /** @type {number[]} */
  const sums = Array(slots).fill(0);
  counts.forEach(({ count }, n) => (sums[Math.floor((times[n] - start) / width)] += count));
  return { sums, start, width, most: Math.max(1, ...sums) };
}

/** @param {Counts} history @param {number} slots @param {string} size */
function bars(history, slots, size) {
  const { sums, start, width, most } = spread(history, slots);
  const label = `At most ${counted(most, "occurrence")} in ${span(width)}, since ${moment(start)}`;
  const bar = (/** @type {number} */ sum, /** @type {number} */ n) =>
    h(`i.${sum ? "some" : ""}`, { style: `height:${(100 * sum) / most}%`, title: size && `${moment(start + n * width)}: ${sum}` });
  return { start, width, most, node: h(`div.bars.${size}`, { role: "img", "aria-label": label }, sums.map(bar)) };
}

/** @param {Counts} history */
export const sparkline = (history) => bars(history, 24, "").node;

/** @param {Counts} history */
export function histogram(history) {
  const { node, start, width, most } = bars(history, 36, "large");
  return {
    scale: `each bar is ${span(width)}, and the tallest is ${most.toLocaleString()}`,
    content: [node, h("div.axis", {}, h("span", {}, moment(start)), h("span", {}, "now"))],
  };
}
