// From signals to merged fixes: how many get to each stage, how fast, and at what cost.

import { get } from "../api.js";
import { h } from "../dom.js";
import { choices } from "../parts/filters.js";
import { body, card, empty, heading, table } from "../parts/layout.js";
import { badge, outcomeBadge } from "../parts/status.js";
import { dollars, number, span } from "../parts/words.js";

/** @import { Context, Page, Stage, Stats } from "../types.js" */

/** @type {[Stage, string][]} */
const STAGES = [
  ["runs", "Runs started"],
  ["admitted", "Passed intake"],
  ["proposed", "Fix proposed"],
  ["approved", "Approved"],
  ["verified", "Proven"],
  ["pull_requests", "Pull request opened"],
  ["merged", "Merged"],
  ["held", "Still holds"],
];
const DAYS = new Map([["day", 1], ["week", 7], ["month", 30]]);

/** @param {Stats} stats */
function tiles(stats) {
  const time = (/** @type {number | null} */ seconds) => (seconds === null ? "–" : span(seconds * 1000));
  return h("dl.tiles", {}, [
    ["Signals", number(stats.signals)],
    ["Incidents", number(stats.incidents)],
    ["Merged fixes", number(stats.merged)],
    ["Median to PR", time(stats.seconds_to_pull_request)],
    ["Median to merge", time(stats.seconds_to_merge)],
    ["Cost of a merged fix", stats.cost_per_merge ? dollars(stats.cost_per_merge) : "–"],
  ].map(([name, value]) => h("div.card", {}, h("dt", {}, name), h("dd", {}, value))));
}

/** @param {Stats} stats */
function stages(stats) {
  return h("div.funnel", {}, STAGES.map(([stage, label]) => {
    const percent = (100 * stats[stage]) / (stats.runs || 1);
    return h("div", {}, h("span", {}, label), h("span", {}, h("i", { style: `width:${percent}%` })),
      h("b.number", {}, number(stats[stage])), h("span.number.muted", {}, `${Math.round(percent)}%`));
  }));
}

/** @param {Stats} stats */
function outcomes(stats) {
  const rows = Object.entries(stats.outcomes).flatMap(([workflow, counts]) =>
    Object.entries(counts).map(([outcome, count]) => ({ workflow, outcome, count })));
  return rows.length > 0 && card("Outcomes", null, table([
    ["Workflow", "wide", ({ workflow }) => h("span", {}, workflow)],
    ["Outcome", "", ({ outcome }) => (outcome === "unfinished" ? badge("waiting", outcome) : outcomeBadge(outcome))],
    ["Runs", "number", ({ count }) => number(count)],
  ], rows.sort((one, other) => other.count - one.count)));
}

/** @param {Context} context @returns {Page} */
export function funnel(context) {
  async function load() {
    const days = DAYS.get(context.query.period);
    /** @type {Stats} */
    const stats = await get("/stats", { since: days && new Date(Date.now() - days * 86_400_000).toISOString() });
    return () => h("div.stack", {},
      heading("Funnel", "From signals to merged fixes.", choices(context, "period", [...DAYS.keys()])),
      stats.signals || stats.runs
        ? [tiles(stats), h("div.columns.wider", {}, card("How far runs got", "of the runs that started", body(stages(stats))), outcomes(stats))]
        : empty("funnel", "There is nothing to count", "Signals and repairs are counted here. Try `mendloop ingest FILE` or `mendloop fix -- COMMAND`."));
  }
  // Counting reads every lesson, which is too much to do at each event.
  return { load, title: () => "Funnel", follows: () => false };
}
