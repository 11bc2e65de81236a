// All that a decision on a repair needs. Steps are found by their kind, so a project's own repair
// workflow gets the same page.

import { h } from "../dom.js";
import { commitLine } from "./bisection.js";
import { diffView } from "./diff.js";
import { icon } from "./icons.js";
import { body, bullets, card, commit, facts, folded, notice, prose, raw, table, terminal } from "./layout.js";
import { badge, mark } from "./status.js";
import { capital, counted, span } from "./words.js";

/** @import { Diff } from "./diff.js" */
/** @import { Bisection, Run, Suspect } from "../types.js" */
/** @typedef {{ patch?: Diff, prepared?: Diff, culprit?: Diff, lacksPatch: boolean }} Diffs */

/** @type {Record<string, string>} */
const PROOFS = {
  reproduced: "The failing command fails on the base and passes on this commit.",
  "regression-test": "The commit's new tests fail on the base and pass on the commit.",
  "checks-only": "The check passes, but nothing shows that it could have failed.",
};

/** The last output of a step of this kind. @param {Run} run @param {string} kind @returns {any} */
export function outputOf(run, kind) {
  const names = new Set(run.graph.filter((node) => node.kind === kind).map((node) => node.name));
  return run.steps.findLast((step) => names.has(step.name) && step.output)?.output;
}

/** @param {Run} run */
export const isRepair = (run) => run.graph.some((node) => ["triage", "proposal", "verify"].includes(node.kind));

/** @param {Run} run */
function proposal(run) {
  const report = outputOf(run, "proposal") ?? outputOf(run, "triage");
  if (!report?.summary) return null;
  const tone = new Map([["low", "good"], ["medium", "warn"]]).get(report.risk) ?? "bad";
  const file = (/** @type {string} */ path) => report.protected?.includes(path.replace(/^new:/, ""))
    ? h("code.warn", { title: "Protected: the proof cannot rest on it" }, icon("lock"), path, " (protected)")
    : h("code", {}, path);
  return card(report.ready ? "Proposal" : "Triage", report.risk && h(`span.badge.${tone}`, {}, `${capital(report.risk)} risk`), body(
    h("p.lead", {}, prose(report.summary)),
    facts([
      ["Cause", report.root_cause && prose(report.root_cause)],
      ["Fix", report.proposed_fix && prose(report.proposed_fix)],
      ["Files", !!report.files?.length && h("div.files", {}, report.files.map(file))],
      ["Done when", bullets(report.acceptance)],
      ["Checked by", bullets(report.verification)],
      ["Constraints", bullets(report.constraints)],
      ["Left open", bullets(report.ambiguities)],
      ["Scopes", bullets(report.scopes)],
    ])));
}

/** @param {Run} run */
function failure(run) {
  const [intake, evidence] = [outputOf(run, "intake"), outputOf(run, "evidence")];
  const output = evidence?.base?.output || evidence?.seen?.output || run.incident?.sample;
  if (!intake?.command_line && !output) return null;
  const verdict = !!evidence?.runs && badge(
    evidence.reproduced ? "succeeded" : "stopped",
    `${evidence.reproduced ? "reproduced" : evidence.flaky ? "flaky" : "not reproduced"}: failed ${evidence.failures} of ${counted(evidence.runs, "time")}`);
  const text = [intake?.command_line && `$ ${intake.command_line}`, output].filter(Boolean).join("\n");
  const check = evidence?.check;
  return card(run.incident?.kind === "task" ? "Task" : "Failure", verdict, body(terminal(text),
    !!check?.code && folded("The project's check also fails on the base", raw(check.output))));
}

/** @param {Run} run @param {Diffs} diffs @param {() => void} draw */
function culprit(run, diffs, draw) {
  /** @type {Bisection | undefined} */
  const bisection = outputOf(run, "evidence")?.bisection;
  if (!bisection) return null;
  const line = (/** @type {Suspect} */ suspect) =>
    h("p.commit", {}, commit(suspect.commit), h("b", {}, suspect.subject), h("span.muted", {}, suspect.author));
  return card(bisection.culprit ? "The commit that broke it" : "Bisection", `${counted(bisection.tried, "commit")} tried`, body(
    commitLine(bisection) || (bisection.culprit && line(bisection.culprit)),
    h("p", {}, prose(bisection.finding)),
    bisection.suspects.map(line),
    diffs.culprit && folded(`What it changed, in ${counted(diffs.culprit.files.length, "file")}`, diffView(diffs.culprit, new Map(), draw), !diffs.patch && !diffs.prepared)));
}

/** @param {Run} run @param {Diffs} diffs @param {() => void} draw */
function patch(run, diffs, draw) {
  const diff = diffs.patch ?? diffs.prepared;
  if (!diff) return null;
  /** @type {Map<string, string>} */
  const marks = new Map((outputOf(run, "proposal")?.protected ?? []).map((/** @type {string} */ path) => [path, "Protected"]));
  const verified = outputOf(run, "verify");
  for (const path of verified?.to_review ?? []) marks.set(path, "To review");
  for (const { path, set_aside } of verified?.changed ?? []) if (set_aside) marks.set(path, capital(set_aside));
  const about = diffs.patch ? counted(diff.files.length, "file") : "ready to apply, and not verified yet";
  return card("Patch", about, body(diffView(diff, marks, draw)));
}

/** @param {Run} run */
function receipt(run) {
  const verified = outputOf(run, "verify");
  if (!verified?.receipt) return null;
  const { proof, unproven, concerns, caveats, raw_output } = verified;
  const exit = (/** @type {number | null} */ code) => h(`span.badge.${code === 0 ? "good" : "bad"}`, {}, code === null ? "timeout" : `exit ${code}`);
  return card("Proof", badge(!proof ? "failed" : proof === "checks-only" || concerns.length ? "stopped" : "succeeded", proof ?? "unproven"),
    body(
      h("p", {}, prose(unproven ? capital(unproven) : (PROOFS[proof] ?? ""))),
      [...concerns, ...caveats].map((text) => notice("warn", prose(capital(text)))),
      raw_output && folded("The output of the command that went wrong", raw(raw_output), !!unproven)),
    table([
      ["Command", "wide", (/** @type {any} */ trial) => [h("span.title.id", { title: trial.command }, trial.command), h("small", {}, `on ${trial.on}${trial.blocked?.length ? `; the sandbox blocked ${trial.blocked.join(", ")}` : ""}`)]],
      ["Result", "", (trial) => exit(trial.code)],
      ["Commit", "minor", (trial) => commit(trial.commit)],
      ["Output", "minor", (trial) => commit(trial.output_hash)],
      ["Took", "minor.number", (trial) => span(trial.duration_ms)],
    ], verified.receipt));
}

/** Each rule of a step that is a gate. @param {any} output */
export function rules(output) {
  if (!Array.isArray(output?.rules) || !Array.isArray(output.unmet)) return null;
  const reasons = [...output.unmet];
  return h("ul.rules", {}, output.rules.map((/** @type {{ that: string, met: boolean }} */ { that, met }) =>
    h("li", {}, mark(met), h("div", {}, h("span.id", {}, that), !met && h("p", {}, prose(capital(`${reasons.shift() ?? ""}`)))))));
}

/** @param {Run} run */
export function gates(run) {
  const folds = run.steps.flatMap(({ name, output }) => {
    const list = rules(output);
    if (!list) return [];
    const [all, unmet] = [output.rules.length, output.unmet.length];
    return h("details.fold.gate", { open: unmet > 0, "data-key": `${name} ${unmet}` },
      h("summary", {}, icon("next"), h("span", {}, name), h("span.muted", {}, `${all - unmet} of ${all}`), mark(!unmet)), list);
  });
  return folds.length > 0 && card("Gates", "rules met", h("div.card-body", {}, folds));
}

/** The cards of a repair, with what there is to decide on first. @param {Run} run @param {Diffs} diffs @param {() => void} draw */
export function repairCards(run, diffs, draw) {
  const [change, proof] = [patch(run, diffs, draw), receipt(run)];
  const story = [proposal(run), failure(run), culprit(run, diffs, draw)];
  return proof ? [proof, change, ...story] : [...story, change];
}
