// The workflows that can run, and when each does next.

import { get } from "../api.js";
import { h } from "../dom.js";
import { heading, notice, prose, table } from "../parts/layout.js";
import { strip } from "../parts/record.js";
import { badge, runBadge } from "../parts/status.js";
import { capital, counted, span, weekday, when } from "../parts/words.js";

/** @import { Ending, Page, Problem, RunSummary, Workflow } from "../types.js" */

/** What starts a workflow. @param {Workflow} workflow */
export function triggers({ on }) {
  const all = [on.cron && [on.cron, on.timezone].filter(Boolean).join(" "), on.every && `every ${on.every}`, on.signal.length && `on ${on.signal.join(", ")}`,
    on.webhook && "webhook", on.workflow && `after ${on.workflow.name}`].filter(Boolean);
  return h("span.tags", {}, (all.length ? all : ["by hand"]).map((text) => h("span.tag", {}, text)));
}

/** What has a schedule comes first, and what is built in last. @param {Workflow} workflow */
const rank = ({ ticks, file }) => (ticks.length ? 0 : file ? 1 : 2);

/** @param {Ending} ending */
const lastEnding = ({ status, outcome, ended }) => [`${outcome ?? status} `, when(ended)];

/** @param {RunSummary} run */
const going = (run) => h("small", {}, h("a", { href: `#/runs/${run.id}` }, runBadge(run)), " started ", when(run.created));

/** @returns {Page} */
export function workflows() {
  async function load() {
    /** @type {[Workflow[], Problem[]]} */
    const [all, problems] = await Promise.all([get("/workflows"), get("/check")]);
    return () => h("div.stack", {},
      heading("Workflows", h("span", {}, prose("To add your own, put a TOML file in `workflows/`."))),
      problems.map(({ file, line, cause, hint }) =>
        notice("bad", h("b", {}, line ? `${file}:${line}` : file), h("p", {}, prose(`${capital(cause)}: ${hint}`)))),
      h("div.card", {}, table([
        ["Workflow", "wide", ({ name, description, skipped_ticks, broken }) => [
          h("a.title", { href: `#/workflows/${encodeURIComponent(name)}` }, name), h("small", {}, [broken && "its file is broken", skipped_ticks > 0 && counted(skipped_ticks, "skipped tick"), description].filter(Boolean).join(" · ")),
        ]],
        ["Starts", "minor", triggers],
        ["Recent results", "", (workflow) => [
          workflow.recent.length > 0 && [strip(workflow), h("small", {}, lastEnding(workflow.recent[0]))], workflow.unfinished && going(workflow.unfinished),
        ]],
        ["Usually", "minor.number", ({ usual_seconds }) => usual_seconds !== null && span(usual_seconds * 1000)],
        ["Next tick", "number", ({ paused, ticks }) => (paused ? badge("paused") : ticks.length > 0 && [weekday(ticks[0]), h("small", {}, when(ticks[0]))])],
      ], all.toSorted((one, other) => rank(one) - rank(other)), ({ name }) => name)));
  }
  return { load, title: () => "Workflows" };
}
