// A run's timeline, and one step in full: its error, rules, output, and what each attempt printed.

import { h } from "../dom.js";
import { body, card, facts, folded, here, json, notice, prose, raw, table, terminal } from "./layout.js";
import { log } from "./log.js";
import { rules } from "./review.js";
import { badge, runLink } from "./status.js";
import { timeline } from "./timeline.js";
import { capital, counted, firstLine, took, when } from "./words.js";

/** @import { Leaf } from "../dom.js" */
/** @import { Context, Log, Moment, Run, Step } from "../types.js" */

const ITEMS_SHOWN = 20;

/** @param {Run} run */
export const withItems = (run) => run.steps.flatMap((step) => [step, ...(step.items ?? [])]);

/** The step that the address names, or else the one that matters most now. @param {Context} context @param {Run} run */
export function chosenStep({ query }, run) {
  const { steps } = run;
  const having = (/** @type {string} */ status) => steps.find((step) => step.status === status);
  return withItems(run).find((step) => step.name === query.step) ?? having("running") ?? having("failed") ?? having("waiting")
    ?? steps.find((step) => step.outcome) ?? steps.findLast((step) => step.started) ?? steps[0];
}

/** How the graph and the timeline show each step. @param {Context} context @param {Run} run @param {Step | null} chosen */
export function describer(context, run, chosen) {
  const asking = new Set(run.waits.filter((wait) => wait.subject !== null).map((wait) => wait.step));
  const steps = new Map(withItems(run).map((step) => [step.name, step]));
  return (/** @type {string} */ name) => {
    const step = /** @type {Step} */ (steps.get(name));
    const stops = step.outcome && !run.good;
    const status = asking.has(name) ? "asking" : stops ? "stopped" : step.status;
    const href = here(context, { tab: "steps", step: name, log: null });
    return { status, note: took(step.started, step.ended), href, current: step === chosen };
  };
}

/** @param {Context} context @param {Run} run @param {Step} step @param {Log[]} logs */
function printed(context, run, step, logs) {
  const own = logs.filter((log) => log.step === step.name);
  const shown = own.find((log) => `${log.start}` === context.query.log) ?? own.at(-1);
  if (!shown) return h("p.muted", {}, step.status === "pending" ? "It has not started." : "It has printed nothing.");
  const link = (/** @type {Log} */ { start }) =>
    h("a", { href: here(context, { tab: "steps", step: step.name, log: start }), "aria-current": start === shown.start && "true" }, `Start ${start}`);
  const path = `/runs/${run.id}/logs/${encodeURIComponent(step.name)}/${shown.start}`;
  return [
    own.length > 1 && h("nav.choices", { "aria-label": "Starts" }, own.map(link)),
    log(path, shown.size, step.status === "running" && shown === own.at(-1)),
  ];
}

/** What each item of a `for_each` gave, those that went wrong first. @param {Step[]} items @param {ReturnType<typeof describer>} describe */
function itemOutputs(items, describe) {
  const shown = items.toSorted((one, other) => Number(!one.error) - Number(!other.error)).slice(0, ITEMS_SHOWN);
  const row = (/** @type {Step} */ { name, status, outcome, output, error, child }) => {
    const text = typeof output?.stdout === "string" ? [output.stdout, output.stderr].filter(Boolean).join("\n") : null;
    return h("div.stack.item", { "data-key": name },
      h("div.actions", {}, h("a", { href: describe(name).href }, name), badge(describe(name).status, outcome ?? status), child && runLink(child)),
      error && notice("bad", raw(error)),
      text ? terminal(text) : text === null && output != null && json(output));
  };
  return [...shown.map(row), items.length > shown.length && h("p.muted", {}, `The timeline leads to the other ${counted(items.length - shown.length, "item")}.`)];
}

/**
 * @param {Context} context @param {{ run: Run, moments: Moment[], logs: Log[] }} data @param {Step} step
 * @param {Leaf} retry
 */
export function stepsView(context, { run, moments, logs }, step, retry) {
  const describe = describer(context, run, step);
  const [wait, { status }] = [run.waits.find((wait) => wait.step === step.name), describe(step.name)];
  const kind = run.graph.find((node) => node.name === step.name)?.kind;
  const byName = new Map(run.steps.map((step) => [step.name, step]));
  // Only the step that is being looked at shows its items.
  const names = run.graph.flatMap(({ name }) => {
    const items = byName.get(name)?.items ?? [];
    return [name, ...(name === step.name || items.includes(step) ? items.map((item) => item.name) : [])];
  });
  return h("div.columns.even", { "data-key": "steps" },
    card("Timeline", "long waits are drawn short", timeline(names, moments, describe)),
    h("div.stack.step", {}, card(step.name, [retry, badge(status, step.outcome ?? step.status)], body(
      h("div.row", { "data-key": "facts" }, facts([
        ["Kind", kind],
        ["Attempts", step.attempts],
        ["Started", when(step.started)],
        ["Took", took(step.started, step.ended)],
        ["Items", step.items?.length],
        ["Child run", step.child && runLink(step.child)],
      ])),
      step.error && notice("bad", raw(step.error)),
      wait && notice("info", h("p", {}, prose(firstLine(wait.summary))), wait.until && h("p", {}, "It goes on ", when(wait.until), ".")),
      rules(step.output),
      step.items?.length ? itemOutputs(step.items, describe) : printed(context, run, step, logs),
      step.output != null && folded("Output as JSON", json(step.output))))));
}

/** @param {{ run: Run, moments: Moment[] }} data @param {boolean} cut */
export function historyView({ run, moments }, cut) {
  const time = (/** @type {Moment} */ { at }) => h("time.id", { datetime: at, title: new Date(at).toLocaleString() }, new Date(at).toLocaleTimeString([], { hour12: false }));
  return h("div.columns", { "data-key": "history" },
    card("Events", cut && `the first ${moments.length}`, table([
      ["Time", "minor", time],
      ["Step", "", (moment) => moment.step],
      ["Event", "", (moment) => badge(moment.event, capital(moment.event))],
      ["Detail", "wide.wraps", (moment) => moment.detail && firstLine(moment.detail)],
    ], moments)),
    card("Inputs", null, body(Object.keys(run.inputs).length ? json(run.inputs) : h("p.muted", {}, "It has none."))));
}
