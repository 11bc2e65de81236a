// A run's facts, with who decided what.

import { h } from "../dom.js";
import { body, card, commit, facts, here, outside } from "./layout.js";
import { isRepair, outputOf } from "./review.js";
import { withItems } from "./steps.js";
import { capital, counted, dollars, span, when } from "./words.js";

/** @import { Child } from "../dom.js" */
/** @import { Context, Moment, Opened, Run } from "../types.js" */

/** Oldest first. The journal has the decisions that were sent here, and outputs have a policy's and a forge's. @param {Run} run @param {Moment[]} moments */
function decisions(run, moments) {
  const steps = new Map(withItems(run).map((step) => [step.name, step]));
  const sent = moments.filter(({ event }) => event === "approved" || event === "rejected").map(({ at, step, event, detail }) => {
    const started = steps.get(`${step}`)?.started;
    return { at, step: `${step}`, event, detail, stands: !!started && Date.parse(started) <= Date.parse(at) };
  });
  const approvals = new Set(run.graph.filter(({ kind }) => kind === "approval").map(({ name }) => name));
  const answered = new Set(sent.filter(({ stands }) => stands).map(({ step }) => step));
  const others = [...steps.values()].flatMap(({ name, output }) => {
    const { approved, by, at, note } = (approvals.has(name.split("[")[0]) ? output : null) ?? {};
    return by && !answered.has(name) ? { at, step: name, event: approved ? "approved" : "rejected", detail: `by ${by}${note ? `: ${note}` : ""}`, stands: true } : [];
  });
  return [...sent, ...others].sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
}

/** A hosted forge has a page for it, and the console has one for the local forge. @param {Opened} pull */
export const isLocal = ({ url }) => !url.includes("://");

/** @param {Context} context @param {Run} run @param {Moment[]} moments */
export function details(context, run, moments) {
  const [intake, triage, issue, pull] = ["intake", "triage", "issue", "pull_request"].map((kind) => outputOf(run, kind));
  const { usage, incident } = run;
  const cost = usage.calls ? `${usage.cost ? dollars(usage.cost) : "not reported"}, for ${counted(usage.calls, "call")} in ${span(usage.seconds * 1000)}` : isRepair(run) && "no model was called";
  const what = (/** @type {string} */ step) => {
    const kind = run.graph.find(({ name }) => name === step)?.kind;
    return kind === "verify" ? "the patch" : step === "approval" && outputOf(run, "proposal") ? "the proposal" : h("code", {}, step);
  };
  /** @type {[Child, Child][]} */
  const decided = decisions(run, moments).map(({ at, step, event, detail, stands }) =>
    [capital(event), [what(step), `, ${detail}`, h("small", {}, when(at), !stands && ", in an earlier round")]]);
  return card("Details", null, body(facts([
    ["Started", when(run.created)],
    ["Incident", incident && h("a", { href: `#/incidents/${incident.id ?? run.id}` }, incident.count ? `seen ${counted(incident.count, "time")}` : "its history")],
    ["Base", intake?.target && [commit(intake.target.base), ` on ${intake.target.branch}`]],
    ["Agent", triage?.agent],
    ["Cost", cost],
    ["Pattern", triage?.pattern],
    ...decided,
    ["Issue", issue?.number && outside(issue.url, `#${issue.number}`)],
    ["Pull request", pull?.number && [
      isLocal(pull) ? h("a", { href: here(context, { tab: "pull" }) }, `#${pull.number}`) : outside(pull.url, `#${pull.number}`),
      pull.draft && " (draft)", h("p", {}, h("code", {}, pull.branch)),
    ]],
  ])));
}
