// Times, lengths and amounts as people read them.

import { DIRECTION_MARKS, h } from "../dom.js";

/** @type {[string, number][]} */
const UNITS = [["d", 86_400_000], ["h", 3_600_000], ["m", 60_000], ["s", 1000]];

/** A length of time in its largest units. @param {number} ms @param {number} [units] */
export function span(ms, units = 2) {
  if (units > 1 && ms < 10_000) return ms < 1000 ? `${Math.max(0, Math.round(ms))}ms` : `${(ms / 1000).toFixed(1)}s`;
  const first = UNITS.findIndex(([, size]) => ms >= size);
  const parts = UNITS.slice(first).slice(0, units).map(([unit, size]) => {
    const count = Math.floor(ms / size);
    ms -= count * size;
    return count ? `${count}${unit}` : "";
  });
  return parts.join(" ").trim() || "0s";
}

/** From `start` until `end`, or until now. @param {string | null} start @param {string | null} end */
export const took = (start, end) => (start ? span((end ? Date.parse(end) : Date.now()) - Date.parse(start)) : "");

/** Some locales put direction marks in a date, which the page would show. @param {string | number} time @param {Intl.DateTimeFormatOptions} [style] */
const local = (time, style) => new Date(time).toLocaleString([], style).replace(DIRECTION_MARKS, "");

/** @param {string | number} time */
export const moment = (time) => local(time, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} time */
export function weekday(time) {
  const year = new Date(time).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return local(time, { weekday: "short", day: "numeric", month: "short", year, hour: "numeric", minute: "2-digit" });
}

/** "5m ago" or "in 2h", with the time itself as a tooltip. @param {string | null | undefined} time */
export function when(time) {
  if (!time) return null;
  const ahead = Date.parse(time) - Date.now();
  const text = ahead > 2000 ? `in ${span(ahead, 1)}` : ahead > -60_000 ? "just now" : `${span(-ahead, 1)} ago`;
  return h("time", { datetime: time, title: local(time) }, text);
}

/** @param {number} count */
export const number = (count) => count.toLocaleString();

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} amount */
export const dollars = (amount) => (amount > 0 && amount < 0.01 ? "under $0.01" : `$${amount.toFixed(2)}`);

/** @param {number} size */
export const bytes = (size) => (size < 1 << 20 ? `${Math.ceil(size / 1024)} KiB` : `${(size / 2 ** 20).toFixed(1)} MiB`);

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text */
export const firstLine = (text) => text.trim().split("\n", 1)[0];

/** Output without the escapes that colour it on a terminal. @param {string} text */
export const plain = (text) => text.replace(/\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g, "");
