// One workflow: its graph, its next ticks, its latest runs, and a form that starts another.

import { get, list, post } from "../api.js";
import { h, submitted } from "../dom.js";
import { graph } from "../parts/graph.js";
import { icon } from "../parts/icons.js";
import { Action, body, card, facts, heading, prose } from "../parts/layout.js";
import { runTable } from "../parts/status.js";
import { capital, moment, when } from "../parts/words.js";
import { triggers } from "./workflows.js";

/** @import { Context, Input, Page, Workflow } from "../types.js" */

/** The server reads each field's text as its input's type, as it does for `--input`. @param {Input} input */
function field({ name, type, required, description, default: preset }) {
  const shown = preset == null ? "" : typeof preset === "string" ? preset : JSON.stringify(preset);
  const control = type === "boolean"
    ? h("select", { name, required }, h("option", { value: "" }, shown && `${shown} (default)`), ["true", "false"].map((value) => h("option", {}, value)))
    : ["array", "object"].includes(type)
      ? h("textarea.id", { name, required, rows: 2, placeholder: shown || `a JSON ${type}` })
      : h("input", { name, required, placeholder: shown, ...(type === "number" && { type, step: "any" }) });
  return h("label", { "data-key": name }, h("span", {}, h("b", {}, name), required && h("span.muted", {}, " required")), control, description && h("small", {}, prose(capital(description))));
}

/** @param {Context} context @param {string} id @returns {Page} */
export function workflow(context, id) {
  const action = new Action(context);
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

  async function load() {
    /** @type {Workflow} */
    const workflow = await get(`/workflows/${id}`);
    const { name, description, steps, ticks, file } = workflow;
    const latest = await list("/runs", { workflow: name, limit: 10 });
    const kinds = new Map(steps.map((step) => [step.name, step.kind]));
    const describe = (/** @type {string} */ step) => ({ status: "pending", note: kinds.get(step) === step ? "" : `${kinds.get(step)}` });
    const all = () => h("a", { href: `#/runs?workflow=${encodeURIComponent(name)}` }, "All of its runs");
    title = name;
    return () => h("div.stack", {},
      heading(name, [triggers(workflow), description && h("span", {}, description)], null,
        [h("a", { href: "#/workflows" }, "Workflows"), h("span", {}, file ?? "built in")]),
      h("div.card", {}, graph(steps, describe)),
      h("div.columns", {},
        card("Latest runs", all(), latest.items.length ? runTable(latest.items) : body(h("p.muted", {}, latest.next ? "It has not run lately." : "It has not run yet."))),
        h("div.stack", {},
          context.session.role === "owner" && form(workflow),
          ticks.length > 0 && card("Next ticks", "in your time zone", body(facts(ticks.map((tick) => [when(tick), moment(tick)])))))));
  }
  return { load, title: () => title };
}
