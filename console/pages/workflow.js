// One workflow: its graph, its next ticks, its latest runs, and a form that starts another.

import { get, list, post } from "../api.js";
import { h, submitted } from "../dom.js";
import { Action, actionButton } from "../parts/action.js";
import { graph } from "../parts/graph.js";
import { icon } from "../parts/icons.js";
import { body, card, facts, heading, notice, raw } from "../parts/layout.js";
import { durations, skippedTicks } from "../parts/record.js";
import { StartForm } from "../parts/start.js";
import { badge, runTable } from "../parts/status.js";
import { counted, weekday, when } from "../parts/words.js";
import { triggers } from "./workflows.js";

/** @import { Context, Page, Workflow } from "../types.js" */

/** @param {Context} context @param {string} id @returns {Page} */
export function workflow(context, id) {
  const [start, steering] = [new StartForm(context), new Action(context)];
  /** How many ticks the last backfill took on. @type {number | undefined} */
  let backfilled;
  let title = "Workflow";

  /** @param {Workflow} workflow */
  function pauser({ paused, on, ticks }) {
    const change = () => steering.take(() => post(`/workflows/${id}/${paused ? "resume" : "pause"}`));
    return (ticks.length > 0 || on.webhook || !!on.workflow) && actionButton("button", { onclick: change }, icon(paused ? "runs" : "pause"), paused ? "Resume" : "Pause");
  }

  function backfill() {
    const onsubmit = submitted(({ from, to }) => steering.take(async () => {
      backfilled = undefined;
      backfilled = (await post(`/workflows/${id}/backfill`, { from: new Date(from).toISOString(), to: new Date(to).toISOString() })).ticks.length;
    }));
    const time = (/** @type {string} */ name, /** @type {string} */ label) => h("label", {}, label, h("input", { name, type: "datetime-local", required: true }));
    return card("Backfill", "in your time zone", h("form.card-body.stack", { onsubmit },
      time("from", "From"), time("to", "Up to, and not including"),
      actionButton("button", {}, "Run those ticks"),
      h("p.muted", { role: "status" }, backfilled !== undefined && `${counted(backfilled, "tick")} had no run, and will run in order.`)));
  }

  async function load() {
    /** @type {Workflow} */
    const workflow = await get(`/workflows/${id}`);
    const { name, description, steps, ticks, file } = workflow;
    const latest = await list("/runs", { workflow: name, limit: 10 });
    const kinds = new Map(steps.map((step) => [step.name, step.kind]));
    const describe = (/** @type {string} */ step) => ({ status: "pending", note: kinds.get(step) === step ? "" : `${kinds.get(step)}` });
    const all = () => h("a", { href: `#/runs?workflow=${encodeURIComponent(name)}` }, "All of its runs");
    const operates = context.session.role === "owner";
    title = name;
    return () => h("div.stack", {},
      heading(name, [workflow.paused && badge("paused"), triggers(workflow), description && h("span", {}, description)], operates && pauser(workflow),
        [h("a", { href: "#/workflows" }, "Workflows"), h("span", {}, file ?? "built in")]),
      steering.view(),
      workflow.broken && notice("bad", h("b", {}, "Its file is broken. This is its last good version, which is the one that runs."), raw(workflow.broken)),
      h("div.card", { "data-key": "graph" }, graph(steps, describe)),
      h("div.columns", { "data-key": "columns" },
        h("div.stack", {}, durations(workflow), skippedTicks(workflow),
          card("Latest runs", all(), latest.items.length ? runTable(latest.items) : body(h("p.muted", {}, latest.next ? "It has not run lately." : "It has not run yet.")))),
        h("div.stack", {},
          operates && start.view(workflow),
          ticks.length > 0 && !workflow.paused && card("Next ticks", "in your time zone", body(facts(ticks.map((tick) => [when(tick), weekday(tick)])))),
          ticks.length > 0 && operates && backfill())));
  }
  // A change to its file is no event, and Start must run what the page draws.
  return { load, title: () => title, polls: true };
}
