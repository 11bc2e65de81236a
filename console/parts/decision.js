// The form that approves or rejects. It decides only on what its reader has been shown.

import { post } from "../api.js";
import { h, submitted } from "../dom.js";
import { pause } from "../pace.js";
import { Action, SETTLE_MS, actionButton } from "./action.js";
import { icon } from "./icons.js";
import { body, card, notice, prose } from "./layout.js";
import { withItems } from "./steps.js";
import { when } from "./words.js";

/** @import { Context, Run, Wait } from "../types.js" */

/** Notes that are being typed, by run and step. They outlive the page. @type {Map<string, string>} */
const drafts = new Map();

/** @param {Run} run */
const questions = (run) => run.waits.filter((wait) => wait.subject !== null);

/** The same words, asked again after a retry, are another question. One with no subject is new each time. @param {Run} run @param {Wait} wait */
const identity = (run, { step, subject, since }) => `${step} ${subject || since} ${withItems(run).find(({ name }) => name === step)?.started}`;

/** @param {string} selector */
const focus = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();

export const focusDecision = () => focus(".decision :is(textarea, button)");

export class Decisions {
  /** The questions that the page opened with, and those that its reader has since taken note of. @type {Set<string> | undefined} */
  #shown;
  /** The questions at the last reading. @type {string[]} */
  #asking = [];
  /** What its reader last decided, and on which round of its step. @type {{ text: string, step: string, round: string | null | undefined } | undefined} */
  #done;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
    this.action = new Action(context);
  }

  /** Told of each reading of the run, whichever tab is open. @param {Run} run */
  follow(run) {
    const asking = questions(run).map((wait) => identity(run, wait));
    this.#shown ??= new Set(asking);
    // When someone else answers one question, the next one's buttons move under the pointer, so they rest a moment.
    const isAnswered = this.#asking.some((one) => !asking.includes(one));
    if (isAnswered && asking.some((one) => this.#asking.includes(one))) this.action.take(() => pause(SETTLE_MS));
    this.#asking = asking;
  }

  /** @param {Run} run @param {boolean} lacksPatch @param {boolean} quotes Whether each form has its question in it. */
  view(run, lacksPatch, quotes) {
    const asking = questions(run);
    const forms = asking.map((wait) => {
      const accept = () => this.action.take(() => this.#shown?.add(identity(run, wait)), focusDecision);
      const question = quotes && h("p.question", {}, prose(wait.summary.trim()));
      const content = this.#shown?.has(identity(run, wait)) ? this.#form(run, wait, lacksPatch) : [
        notice("warn", h("b", {}, "This is a new question"), h("p", {}, "It came while the page was open. Read the page again before you decide.")),
        actionButton("button", { onclick: accept }, "I have read it"),
      ];
      const form = card(asking.length > 1 || wait.step.endsWith("]") ? `Decide on ${wait.step}` : "Your decision", ["asked ", when(wait.since)], body(question, content));
      form.classList.add("decision");
      return form;
    });
    const done = this.#done;
    const stands = done && withItems(run).some(({ name, started }) => name === done.step && started === done.round);
    return [this.action.view(), stands && h("p.notice.info.decided", { role: "status", tabindex: -1, "data-key": "decided" }, prose(done.text)), ...forms];
  }

  /** @param {Run} run @param {Wait} wait @param {boolean} lacksPatch */
  #form(run, { step, subject }, lacksPatch) {
    const { name, role } = this.context.session;
    if (role === "reader") return h("p.muted", {}, "Your token may read, but not decide.");
    const draft = `${run.id} ${step}`;
    const decide = submitted(({ verdict, note }) => this.action.take(async () => {
      await post(`/runs/${run.id}/${verdict}`, { step, subject, note });
      drafts.delete(draft);
      const round = withItems(run).find((one) => one.name === step)?.started;
      this.#done = { text: `You ${verdict === "approve" ? "approved" : "rejected"} \`${step}\`, as ${name}.`, step, round };
    }, () => focus(".decided")));
    const oninput = (/** @type {{ target: HTMLTextAreaElement }} */ { target }) => drafts.set(draft, target.value);
    return h("form.stack", { onsubmit: decide, "data-key": `${subject}` },
      h("p", {}, "The run goes no further than ", h("code", {}, step), " until you approve. Rejecting ends it."),
      h("label", {}, "Note", h("textarea", { name: "note", rows: 3, oninput, placeholder: "Optional. It is kept with the decision." }, drafts.get(draft))),
      lacksPatch && notice("warn", prose("The patch is not on this page, so it cannot be approved here. If it stays away, read it with git and use `mendloop approve`.")),
      h("div.buttons", { "data-key": "buttons" },
        !lacksPatch && actionButton("button.primary", { name: "verdict", value: "approve", "data-key": "approve" }, icon("check"), "Approve"),
        actionButton("button.danger", { name: "verdict", value: "reject", "data-key": "reject" }, icon("cross"), "Reject")),
      h("small", {}, `You decide as ${name}, and only on what this page shows.`));
  }
}
