// Each step's attempts and waits as bars on one axis of time.

import { h } from "../dom.js";
import { icon } from "./icons.js";
import { look } from "./status.js";
import { span } from "./words.js";

/** @import { Moment } from "../types.js" */
/** @typedef {{ step: string, from: number, to: number, status: string, waits: boolean }} Bar */

/** A stretch in which nothing ran gets at most this share of the time that was spent working. */
const IDLE_SHARE = 0.15;

/** @param {Moment[]} moments @returns {Bar[]} */
function bars(moments) {
  /** @type {Bar[]} */
  const all = [];
  /** @type {Map<string, Bar>} */
  const open = new Map();
  for (const { at, step, event } of moments) {
    const time = Date.parse(at);
    if (event === "ended") for (const bar of open.values()) bar.to = time;
    if (event === "ended") open.clear();
    if (step === null) continue;
    const bar = open.get(step);
    if (bar) Object.assign(bar, { to: time, status: event === "waiting" ? "succeeded" : event === "redone" ? "failed" : event });
    open.delete(step);
    if (["started", "expanded", "waiting"].includes(event)) {
      const next = { step, from: time, to: Math.max(time, Date.now()), status: "running", waits: event === "waiting" };
      open.set(step, next);
      all.push(next);
    }
  }
  return all;
}

/** Maps a time to a percentage. A night's wait for approval would otherwise be all that shows. @param {Bar[]} all */
function scale(all) {
  /** @type {Map<number, number>} */
  const changes = new Map();
  for (const { from, to, waits } of all) {
    changes.set(from, (changes.get(from) ?? 0) + (waits ? 0 : 1));
    changes.set(to, (changes.get(to) ?? 0) - (waits ? 0 : 1));
  }
  const times = [...changes.keys()].sort((one, other) => one - other);
  let working = 0;
  const gaps = times.map((time, n) => {
    const gap = { length: time - (times[n - 1] ?? time), busy: working > 0 };
    working += changes.get(time) ?? 0;
    return gap;
  });
  const longestIdle = Math.max(1, IDLE_SHARE * gaps.reduce((sum, gap) => sum + (gap.busy ? gap.length : 0), 0));
  let total = 0;
  const positions = new Map(gaps.map(({ length, busy }, n) => [times[n], (total += busy ? length : Math.min(length, longestIdle))]));
  return (/** @type {number} */ time) => (100 * (positions.get(time) ?? 0)) / (total || 1);
}

/**
 * @param {string[]} names @param {Moment[]} moments
 * @param {(name: string) => { status: string, note: string, href: string, current: boolean }} describe
 */
export function timeline(names, moments, describe) {
  const all = bars(moments);
  const percent = scale(all);
  /** @type {Map<string, HTMLElement[]>} */
  const drawn = new Map(names.map((name) => [name, []]));
  for (const { step, from, to, status, waits } of all) {
    drawn.get(step)?.push(h(`i.${waits ? "wait" : look(status)[0]}`, {
      style: `left:${percent(from)}%;width:${percent(to) - percent(from)}%`,
      title: `${waits ? "waited" : status}: ${span(to - from)}`,
    }));
  }
  const row = (/** @type {string} */ name) => {
    const { status, note, href, current } = describe(name);
    const [tone, shape] = look(status);
    return h("a", { href, "aria-current": current && "true" },
      h(`span.mark.${tone}`, { role: "img", "aria-label": status }, icon(shape)),
      h("span.name", {}, name), h("span.track", {}, drawn.get(name)), h("span.number", {}, note));
  };
  return h("nav.timeline", { "aria-label": "Steps" }, names.map(row));
}
