// One run: what there is to decide, its live graph, its steps and its history.

import { Refusal, gather, get } from "../api.js";
import { h } from "../dom.js";
import { Changes } from "../parts/changes.js";
import { Decisions, focusDecision } from "../parts/decision.js";
import { details, isLocal } from "../parts/details.js";
import { graph } from "../parts/graph.js";
import { icon } from "../parts/icons.js";
import { body, bullets, card, folded, heading, here, notice, prose, raw } from "../parts/layout.js";
import { pullView } from "../parts/pull.js";
import { gates, isRepair, outputOf, repairCards } from "../parts/review.js";
import { runBadge, runLink } from "../parts/status.js";
import { Steering, cleanUp } from "../parts/steering.js";
import { chosenStep, describer, historyView, stepsView, withItems } from "../parts/steps.js";
import { capital, took, when } from "../parts/words.js";

/** @import { Diffs } from "../parts/review.js" */
/** @import { Context, Log, Moment, Page, Run, Wait } from "../types.js" */

const MOMENTS = 5000;
const CHILDREN = 10;

/** Why it ended as it did. @param {Run} run */
function standing({ error, unmet, next, outcome, good, ended }) {
  if (error) return notice("bad", raw(error));
  return !!outcome && !!ended && (!good || unmet.length > 0) && notice(good ? "info" : "warn", h("b", {}, `It ended as ${outcome}`), bullets(unmet.map(capital)), next && h("p", {}, prose(next)));
}

/** The child runs that it waits for. @param {Run} run */
const awaited = (run) => withItems(run).flatMap(({ status, child }) => (status === "waiting" && child ? child : [])).slice(0, CHILDREN);

/** @param {Run} child */
const childNotice = (child) => notice(child.needs_person ? "warn" : "info",
  h("p.actions", {}, h("span", {}, "It waits for its child ", h("a", { href: `#/runs/${child.id}` }, child.title || child.workflow)), runBadge(child)));

/** @param {Context} context @param {string} id @returns {Page} */
export function run(context, id) {
  const [decisions, steering, changes] = [new Decisions(context), new Steering(context), new Changes()];
  /** @type {Run | undefined} */
  let latest;
  /** The tab that the page opened on, which stays when the run moves on. @type {string | undefined} */
  let firstTab;

  /** @param {Run} run @param {Diffs} diffs @param {Moment[]} moments */
  function review(run, diffs, moments) {
    const repair = isRepair(run);
    // The Proof and Patch cards say all that a verification's review asks.
    const told = (/** @type {string} */ step) => repair && !diffs.lacksPatch && run.graph.some((node) => node.name === step && node.kind === "verify");
    const asking = run.waits.filter((wait) => wait.subject !== null && !told(wait.step));
    const repeats = (/** @type {Wait} */ { what }) => repair && what === "approval" && !!outputOf(run, "proposal");
    const question = (/** @type {Wait} */ { step, summary }) => card(`The question at ${step}`, null, body(h("p.question", {}, prose(summary.trim()))));
    const verbatim = (/** @type {Wait} */ { summary }) => h("div.card", {}, body(folded("The question, word for word", raw(summary))));
    // Beside several questions, a button could be taken for its neighbour's.
    const several = !repair && asking.length > 1;
    const forms = decisions.view(run, diffs.lacksPatch, several);
    const cards = [
      ...(several ? forms : asking.filter((wait) => !repeats(wait)).map(question)),
      ...(repair ? repairCards(run, diffs, context.draw) : [gates(run)]),
      ...asking.filter(repeats).map(verbatim),
    ].filter(Boolean);
    const nothing = run.ended ? "There is nothing to review." : "There is nothing to review now. This page follows the run.";
    return h("div.columns", { "data-key": "review" },
      h("div.stack", {}, cards.length ? cards : h("p.card.card-body.muted", {}, nothing)),
      h("div.stack.rail", {}, !several && forms, repair && gates(run), details(context, run, moments)));
  }

  async function load() {
    /** @type {Run} */
    const run = await get(`/runs/${id}`);
    const opened = outputOf(run, "pull_request");
    const hasPull = !!opened?.url && isLocal(opened);
    const [history, diffs, logs, children, pull] = await Promise.all([
      gather(`/runs/${run.id}/timeline`, {}, MOMENTS),
      changes.read(run),
      /** @type {Promise<Log[]>} */ (get(`/runs/${run.id}/logs`)),
      /** @type {Promise<Run[]>} */ (Promise.all(awaited(run).map((child) => get(`/runs/${child}`)))),
      hasPull && context.query.tab === "pull" && get(`/runs/${run.id}/pull-request`).catch(Refusal.of),
    ]);
    const data = { run, moments: history.items, logs };
    latest = run;
    decisions.follow(run);
    // A run that was asked to pause keeps its status until its steps have finished.
    const isPausing = data.moments.findLast(({ event }) => ["paused", "resumed", "retried", "cancelling"].includes(event))?.event === "paused";
    // A step's first output is no event, so look again until each running step has some.
    const silent = withItems(run).some((step) => step.status === "running" && logs.filter((log) => log.step === step.name).length < step.attempts);
    if ((silent || (diffs.lacksPatch && run.needs_person)) && !document.hidden) lookAgain();

    return () => {
      const hasDecisions = data.moments.some(({ event }) => event === "approved" || event === "rejected");
      firstTab ??= isRepair(run) || run.needs_person ? "review" : "steps";
      const reviews = firstTab === "review" || run.needs_person || hasDecisions;
      const tabs = [...(reviews ? ["review"] : []), ...(hasPull ? ["pull"] : []), "steps", "history"];
      const tab = tabs.find((name) => name === context.query.tab) ?? firstTab;
      const [step, operates] = [chosenStep(context, run), context.session.role === "owner"];
      const retry = operates && step.started && h("button.small", { onclick: steering.ask("retry", step.name) }, icon("again"), "Retry from here");
      const link = (/** @type {string} */ name) =>
        h("a", { href: here(context, { tab: name }), "aria-current": name === tab && "page", "data-key": name },
          name === "pull" ? "Pull request" : capital(name), name === "review" && run.needs_person && h("span.count", {}, "!"));
      const decides = tab === "review" && run.needs_person && context.session.role !== "reader";
      return h("div.stack", {},
        decides && h("button.skip", { onclick: focusDecision, "data-key": "skip" }, "Skip to the decision"),
        heading(run.title || run.workflow,
          [runBadge(run), h("span", {}, "started ", when(run.created)), run.ended && h("span", {}, `took ${took(run.created, run.ended)}`), run.parent && h("span", {}, "a child of ", runLink(run.parent))],
          operates && steering.buttons(run, isPausing),
          [h("a", { href: "#/runs" }, "Runs"), h("a", { href: `#/runs?workflow=${encodeURIComponent(run.workflow)}` }, run.workflow), h("span.id", {}, run.id)]),
        steering.view(run, children), standing(run), children.map(childNotice),
        run.status === "running" && isPausing && notice("info", "It will pause when its running steps have finished."),
        run.cancelling && cleanUp(run) && notice("info", prose(`It will end when its clean-up has finished: ${cleanUp(run)}.`)),
        h("div.card", { "data-key": "graph" }, graph(run.graph, describer(context, run, tab === "steps" ? step : null))),
        h("nav.tabs", { "aria-label": "Views", "data-key": "tabs" }, tabs.map(link)),
        tab === "review" ? review(run, diffs, data.moments)
          : tab === "pull" ? (pull ? pullView(run, pull, diffs.patch, context.draw) : h("p.loading", {}, "Loading…"))
          : tab === "steps" ? stepsView(context, data, step, retry) : historyView(data, !!history.next));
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
    follows: (other) => !latest || other.id === latest.id || awaited(latest).includes(other.id),
    ticking: () => latest?.status === "running",
  };
}
