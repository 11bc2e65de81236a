// How a workflow has fared: its recent results, their durations, and the ticks that started no run.

import { h } from "../dom.js";
import { body, card, facts } from "./layout.js";
import { look, outcomeStatus } from "./status.js";
import { counted, moment, span, weekday } from "./words.js";

/** @import { Ending, Workflow } from "../types.js" */

/** @param {Ending} ending @param {string} [style] */
function block({ run, status, outcome, ended, seconds }, style) {
  const label = `${outcome ?? status} in ${span(seconds * 1000)}, ${moment(ended)}`;
  const [tone] = look(outcome && status !== "failed" ? outcomeStatus(outcome) : status);
  return h(`a.${tone}`, { href: `#/runs/${run}`, title: label, "aria-label": label, style, tabindex: -1 });
}

/** The newest is on the right. A failure is taller too, so that colour is not its only sign. @param {Workflow} workflow */
export const strip = ({ recent }) => h("div.strip", {}, recent.slice(0, 14).toReversed().map((ending) => block(ending)));

/** @param {Workflow} workflow */
export function durations({ recent, usual_seconds }) {
  const longest = Math.max(0.001, ...recent.map(({ seconds }) => seconds));
  const usual = usual_seconds === null ? "" : `usually ${span(usual_seconds * 1000)}; `;
  return recent.length > 0 && card("Durations", `${usual}the longest took ${span(longest * 1000)}`, body(
    h("div.strip.chart", {}, recent.toReversed().map((ending) => block(ending, `height:${(100 * ending.seconds) / longest}%`))),
    h("div.axis", {}, h("span", {}, moment(recent[recent.length - 1].ended)), recent.length > 1 && h("span", {}, moment(recent[0].ended)))));
}

/** @param {Workflow} workflow */
export function skippedTicks({ skipped, skipped_ticks }) {
  return skipped.length > 0 && card("Skipped ticks", skipped_ticks > 0 && `${skipped_ticks.toLocaleString()} in all`, body(facts(skipped.toReversed().slice(0, 5).map(({ first, count, why }) =>
    [weekday(first), `${counted(count, "tick")}: ${why === "missed" ? "nothing served it" : "an earlier run was still going"}`]))));
}
