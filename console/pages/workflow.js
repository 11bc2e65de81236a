// One workflow: its graph, its next ticks, its latest runs, and a form that starts another.

import { get, list, post } from "../api.js";
import { h, submitted } from "../dom.js";
import { graph } from "../parts/graph.js";
import { icon } from "../parts/icons.js";
import { Action, body, card, facts, heading, notice, prose, raw } from "../parts/layout.js";
import { durations, skippedTicks } from "../parts/record.js";
import { badge, runTable } from "../parts/status.js";
import { capital, counted, weekday, when } from "../parts/words.js";
import { triggers } from "./workflows.js";

/** @import { Context, Input, Page, Workflow } from "../types.js" */

/** The server reads each field's text as its input's type, as it does for `--input`. @param {Input} input */
function field({ name, type, required, description, choices, default: preset }) {
  const text = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const [shown, options] = [preset == null ? "" : text(preset), choices ?? (type === "boolean" ? [true, false] : null)];
  const control = options
    ? h("select", { name, required }, h("option", { value: "" }, shown && `${shown} (default)`), options.map((value) => h("option", { value: text(value) }, text(value))))
    : ["array", "object"].includes(type)
      ? h("textarea.id", { name, required, rows: 2, placeholder: shown || `a JSON ${type}` })
      : h("input", { name, required, placeholder: shown, ...(type === "number" && { type, step: "any" }) });
  return h("label", { "data-key": name }, h("span", {}, h("b", {}, name), required && h("span.muted", {}, " required")), control, description && h("small", {}, prose(capital(description))));
}

/** @param {Context} context @param {string} id @returns {Page} */
export function workflow(context, id) {
  const [action, steering] = [new Action(context), new Action(context)];
  /** How many ticks the last backfill took on. @type {number | undefined} */
  let backfilled;
  /** If an answer is lost, pressing again finds the run that was started. */
  const visit = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let title = "Workflow";

  /** @param {Workflow} workflow */
  function form({ name, inputs }) {
    const start = submitted((fields) => action.take(async () => {
      const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== ""));
      const run = await post("/runs", { workflow: name, inputs: given }, visit);
      location.assign(`#/runs/${run.id}`);
    }));
    return card("Start a run", null, h("form.card-body.stack", { onsubmit: start },
      inputs.length ? inputs.map(field) : h("p.muted", {}, "It takes no inputs."),
      action.view(),
      h("button.primary", { disabled: action.busy, "data-key": "start" }, icon("runs"), "Start")));
  }

  /** @param {Workflow} workflow */
  function pauser({ paused, on, ticks }) {
    const change = () => steering.take(() => post(`/workflows/${id}/${paused ? "resume" : "pause"}`));
    return (ticks.length > 0 || on.webhook || !!on.workflow) && h("button", { onclick: change, disabled: steering.busy }, icon(paused ? "runs" : "pause"), paused ? "Resume" : "Pause");
  }

  function backfill() {
    const onsubmit = submitted(({ from, to }) => steering.take(async () => {
      backfilled = (await post(`/workflows/${id}/backfill`, { from: new Date(from).toISOString(), to: new Date(to).toISOString() })).ticks.length;
    }));
    const time = (/** @type {string} */ name, /** @type {string} */ label) => h("label", {}, label, h("input", { name, type: "datetime-local", required: true }));
    return card("Backfill", "in your time zone", h("form.card-body.stack", { onsubmit },
      time("from", "From"), time("to", "Up to, and not including"),
      h("button", { disabled: steering.busy }, "Run those ticks"),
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
          operates && form(workflow),
          ticks.length > 0 && !workflow.paused && card("Next ticks", "in your time zone", body(facts(ticks.map((tick) => [when(tick), weekday(tick)])))),
          ticks.length > 0 && operates && backfill())));
  }
  return { load, title: () => title };
}
