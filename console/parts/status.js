// How a status looks. Each has a shape and a word as well as a colour.

import { h } from "../dom.js";
import { icon } from "./icons.js";
import { table } from "./layout.js";
import { capital, took, when } from "./words.js";

/** @import { RunSummary } from "../types.js" */

/** @type {Record<string, [tone: string, shape: string]>} */
const LOOKS = {
  running: ["info", "spin"],
  open: ["info", "dot"],
  waiting: ["info", "clock"],
  "pr-open": ["info", "clock"],
  asking: ["warn", "person"],
  "needs-word": ["warn", "person"],
  cancelling: ["warn", "spin"],
  offered: ["info", "person"],
  diagnosed: ["info", "check"],
  "base-fails": ["info", "stop"],
  "nothing-to-do": ["plain", "check"],
  moved: ["plain", "next"],
  paused: ["plain", "pause"],
  muted: ["plain", "pause"],
  succeeded: ["good", "check"],
  approved: ["good", "check"],
  merged: ["good", "check"],
  pushed: ["good", "check"],
  filed: ["good", "check"],
  resolved: ["good", "check"],
  fixed: ["good", "check"],
  handled: ["good", "check"],
  failed: ["bad", "cross"],
  retrying: ["bad", "again"],
  regressed: ["bad", "again"],
  rejected: ["plain", "cross"],
  closed: ["plain", "cross"],
  declined: ["plain", "cross"],
  cancelled: ["plain", "cross"],
  stopped: ["warn", "stop"],
  unresolved: ["warn", "stop"],
  skipped: ["plain", "dash"],
};

/** @param {string} status */
export const look = (status) => (Object.hasOwn(LOOKS, status) ? LOOKS[status] : ["plain", "dot"]);

/** @param {string} status @param {string} [text] */
export function badge(status, text = status) {
  const [tone, shape] = look(status);
  return h(`span.badge.${tone}`, {}, icon(shape), capital(text));
}

/** An outcome is any word that a workflow chooses. One that is not known here is a stop. @param {string} outcome */
export const outcomeStatus = (outcome) => (Object.hasOwn(LOOKS, outcome) ? outcome : "stopped");

/** @param {string} outcome */
export const outcomeWords = (outcome) => (outcome === "pr-open" ? "PR open" : outcome === "needs-word" ? "Needs your word" : capital(outcome.replaceAll("-", " ")));

/** @param {string} outcome */
export const outcomeBadge = (outcome) => badge(outcomeStatus(outcome), outcomeWords(outcome));

/** @param {RunSummary & { cancelling?: boolean }} run */
export function runBadge({ status, outcome, ended, waiting_for, needs_person, cancelling }) {
  if (cancelling || waiting_for === "clean-up") return badge("cancelling");
  if (outcome && ended && status !== "failed") return outcomeBadge(outcome);
  if (status !== "waiting") return badge(status);
  return needs_person ? badge("asking", `needs ${waiting_for}`) : badge(status, `waiting for ${waiting_for}`);
}

/** @param {boolean} met */
export const mark = (met) => h(`span.mark.${met ? "good" : "bad"}`, { role: "img", "aria-label": met ? "Met" : "Not met" }, icon(met ? "check" : "cross"));

/** @param {string} id */
export const runLink = (id) => h("a.id", { href: `#/runs/${id}` }, id);

/** @param {RunSummary[]} runs */
export function runTable(runs) {
  return table([
    ["Run", "wide", (run) => [
      h("a.title", { href: `#/runs/${run.id}` }, run.title || run.workflow),
      h("small", {}, h("span.id", {}, run.id), run.title && ` · ${run.workflow}`),
    ]],
    ["Status", "", runBadge],
    ["Started", "number.muted", (run) => when(run.created)],
    ["Took", "minor.number", (run) => run.ended && took(run.created, run.ended)],
  ], runs, (run) => run.id);
}
