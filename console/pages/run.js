// One run: what there is to decide, its live graph, its steps and its history.

import { call, gather, get, post } from "../api.js";
import { h, submitted } from "../dom.js";
import { Decisions } from "../parts/decision.js";
import { parseDiff } from "../parts/diff.js";
import { graph } from "../parts/graph.js";
import { icon } from "../parts/icons.js";
import { Action, body, bullets, card, folded, heading, here, notice, prose, raw } from "../parts/layout.js";
import { details, gates, isRepair, outputOf, repairCards } from "../parts/review.js";
import { runBadge, runLink } from "../parts/status.js";
import { chosenStep, describer, historyView, stepsView, withItems } from "../parts/steps.js";
import { capital, took, when } from "../parts/words.js";

/** @import { Diff } from "../parts/diff.js" */
/** @import { Diffs } from "../parts/review.js" */
/** @import { Context, Log, Page, Run, Wait } from "../types.js" */

const MOMENTS = 5000;

/** @param {Context} context @param {string} id @returns {Page} */
export function run(context, id) {
  const [decisions, action] = [new Decisions(context), new Action(context)];
  /** A diff by its hash, which never changes. @type {Map<string, Diff | undefined>} */
  const known = new Map();
  /** @type {Run | undefined} */
  let latest;
  /** What is being confirmed. @type {{ cancel?: true, from?: string } | null} */
  let confirming = null;
  /** The tab that the page opened on, which stays when the run moves on. @type {string | undefined} */
  let firstTab;

  /** @param {Run} run @returns {Promise<Diffs>} */
  async function diffs(run) {
    const prepared = outputOf(run, "triage")?.prepared;
    const hashes = {
      patch: outputOf(run, "verify")?.patch?.hash,
      prepared: prepared?.hash ?? prepared,
      culprit: outputOf(run, "evidence")?.bisection?.culprit?.commit,
    };
    const read = async (/** @type {[string, string]} */ [of, hash]) => {
      if (hash && !known.has(hash)) {
        const response = await call(`/runs/${run.id}/diff?of=${of}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
        known.set(hash, response ? { files: parseDiff(await response.text()), cut: response.headers.get("x-truncated") === "true" } : undefined);
      }
      return [of, known.get(hash)];
    };
    return Object.fromEntries(await Promise.all(Object.entries(hashes).map(read)));
  }

  /** @param {string} request @param {object} [body] */
  const steer = (request, body) => action.take(() => post(`/runs/${id}/${request}`, body).then(() => (confirming = null)));

  /** @param {typeof confirming} what */
  const confirm = (what) => () => {
    confirming = what;
    context.draw();
    /** @type {HTMLElement | null} */ (document.querySelector(".confirm :is(textarea, button)"))?.focus();
  };

  /** @param {Run} run @param {string | undefined} asked */
  function buttons({ status, ended, good }, asked) {
    const disabled = action.busy;
    if (ended) return !good && h("button", { onclick: confirm({}) }, icon("again"), "Retry");
    return [
      status === "paused" || asked === "paused"
        ? h("button", { onclick: () => steer("resume"), disabled }, icon("runs"), "Resume")
        : h("button", { onclick: () => steer("pause"), disabled }, icon("pause"), "Pause"),
      h("button", { onclick: confirm({ cancel: true }) }, icon("cross"), "Cancel"),
    ];
  }

  function confirmation() {
    if (!confirming) return null;
    const { cancel, from } = confirming;
    const onsubmit = submitted(({ note }) => (cancel ? steer("cancel") : steer("retry", { from, note })));
    const effect = cancel ? "This ends the run and its processes. Its `always` steps still run."
      : from ? `\`${from}\` and all that follows it run again. Approvals and proofs among them no longer count.`
      : "Whatever did not pass runs again.";
    return h("form.card.card-body.stack.confirm", { onsubmit, "data-key": "confirm" },
      h("p", {}, prose(effect)),
      !cancel && h("label", {}, "Guidance for the agent", h("textarea", { name: "note", rows: 2, placeholder: "Optional" })),
      h("div.actions", {},
        h(`button.${cancel ? "danger" : "primary"}`, { disabled: action.busy }, cancel ? "Cancel the run" : "Run again"),
        h("button", { type: "button", onclick: confirm(null) }, "Leave it")));
  }

  /** Why it ended as it did. @param {Run} run */
  function standing({ error, unmet, next, outcome, good }) {
    if (error) return notice("bad", raw(error));
    return !!outcome && !good && notice("warn", h("b", {}, `It ended as ${outcome}`), bullets(unmet.map(capital)), next && h("p", {}, prose(next)));
  }

  /** @param {Run} run @param {Diffs} diffs */
  function review(run, diffs) {
    const repair = isRepair(run);
    // The Proof and Patch cards say all that a verification's review asks.
    const told = (/** @type {string} */ step) => repair && run.graph.some((node) => node.name === step && node.kind === "verify");
    const asking = run.waits.filter((wait) => wait.subject !== null && !told(wait.step));
    const repeats = (/** @type {Wait} */ { what }) => repair && what === "approval" && !!outputOf(run, "proposal");
    const question = (/** @type {Wait} */ { step, summary }) => card(`The question at ${step}`, null, body(h("p.question", {}, prose(summary.trim()))));
    const verbatim = (/** @type {Wait} */ { summary }) => h("div.card", {}, body(folded("The question, word for word", raw(summary))));
    const cards = [
      ...asking.filter((wait) => !repeats(wait)).map(question),
      ...(repair ? repairCards(run, diffs, context.draw) : [gates(run)]),
      ...asking.filter(repeats).map(verbatim),
    ].filter(Boolean);
    const nothing = run.ended ? "There is nothing to review." : "There is nothing to review now. This page follows the run.";
    return h("div.columns", { "data-key": "review" },
      h("div.stack", {}, cards.length ? cards : h("p.card.card-body.muted", {}, nothing)),
      h("div.stack.rail", {}, decisions.view(run), repair && gates(run), details(run)));
  }

  async function load() {
    /** @type {Run} */
    const run = await get(`/runs/${id}`);
    const [history, changes, logs] = await Promise.all([
      gather(`/runs/${run.id}/timeline`, {}, MOMENTS),
      diffs(run),
      /** @type {Promise<Log[]>} */ (get(`/runs/${run.id}/logs`)),
    ]);
    const data = { run, moments: history.items, logs };
    latest = run;
    // A run that was asked to stop keeps its status until its steps have.
    const asked = data.moments.findLast(({ event }) => ["paused", "resumed", "retried", "cancelling"].includes(event))?.event;
    // A step's first output is no event, so look again until each running step has some.
    const silent = withItems(run).some((step) => step.status === "running" && logs.filter((log) => log.step === step.name).length < step.attempts);
    if (silent && !document.hidden) lookAgain();

    return () => {
      const reviews = isRepair(run) || run.needs_person || firstTab === "review";
      firstTab ??= reviews ? "review" : "steps";
      const tabs = [...(reviews ? ["review"] : []), "steps", "history"];
      const tab = tabs.find((name) => name === context.query.tab) ?? firstTab;
      const [step, operates] = [chosenStep(context, run), context.session.role === "owner"];
      const retry = operates && step.started && h("button.small", { onclick: confirm({ from: step.name }) }, icon("again"), "Retry from here");
      const link = (/** @type {string} */ name) =>
        h("a", { href: here(context, { tab: name }), "aria-current": name === tab && "page" }, capital(name), name === "review" && run.needs_person && h("span.count", {}, "!"));
      return h("div.stack", {},
        heading(run.title || run.workflow,
          [runBadge(run), h("span", {}, "started ", when(run.created)), run.ended && h("span", {}, `took ${took(run.created, run.ended)}`), run.parent && h("span", {}, "a child of ", runLink(run.parent))],
          operates && buttons(run, asked),
          [h("a", { href: "#/runs" }, "Runs"), h("a", { href: `#/runs?workflow=${encodeURIComponent(run.workflow)}` }, run.workflow), h("span.id", {}, run.id)]),
        action.view(), confirmation(), standing(run),
        run.status === "running" && asked === "paused" && notice("info", "It will pause when its running steps have finished."),
        h("div.card", { "data-key": "graph" }, graph(run.graph, describer(context, run, tab === "steps" ? step : null))),
        h("nav.tabs", { "aria-label": "Views", "data-key": "tabs" }, tabs.map(link)),
        tab === "review" ? review(run, changes) : tab === "steps" ? stepsView(context, data, step, retry) : historyView(data, !!history.next));
    };
  }

  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  function lookAgain() {
    clearTimeout(timer);
    timer = setTimeout(context.reread, 1000);
  }

  return {
    load,
    title: () => latest?.title || latest?.workflow || "Run",
    follows: (other) => !latest || other.id === latest.id,
    ticking: () => latest?.status === "running",
  };
}
