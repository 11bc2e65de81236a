// The form that approves or rejects. It decides only on what its reader has been shown.

import { post } from "../api.js";
import { h, submitted } from "../dom.js";
import { icon } from "./icons.js";
import { Action, body, card, notice } from "./layout.js";
import { when } from "./words.js";

/** @import { Context, Run, Wait } from "../types.js" */

export class Decisions {
  /** The questions that this page first showed, and those that its reader has since taken note of. @type {Set<string> | null} */
  #shown = null;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
    this.action = new Action(context);
  }

  /** @param {Run} run */
  view(run) {
    const asking = run.waits.filter((wait) => wait.subject !== null);
    const identity = (/** @type {Wait} */ wait) => `${wait.step} ${wait.subject}`;
    if (asking.length) this.#shown ??= new Set(asking.map(identity));
    const forms = asking.map((wait) => {
      const accept = () => (this.#shown?.add(identity(wait)), (this.action.error = null), this.context.draw());
      const content = this.#shown?.has(identity(wait)) ? this.#form(run, wait) : [
        notice("warn", h("b", {}, "This is a new question"), h("p", {}, "It came while the page was open. Read the page again before you decide.")),
        h("button", { onclick: accept }, "I have read it"),
      ];
      const form = card(asking.length > 1 ? `Decide on ${wait.step}` : "Your decision", ["asked ", when(wait.since)], body(content));
      form.classList.add("decision");
      return form;
    });
    return [this.action.view(), ...forms];
  }

  /** @param {Run} run @param {Wait} wait */
  #form(run, { step, subject }) {
    if (this.context.session.role === "reader") return h("p.muted", {}, "Your token may read, but not decide.");
    const decide = submitted(({ verdict, note }) =>
      this.action.take(() => post(`/runs/${run.id}/${verdict}`, { step, subject, note })));
    const disabled = this.action.busy;
    return h("form.stack", { onsubmit: decide, "data-key": `${subject}` },
      h("p", {}, "The run goes no further than ", h("code", {}, step), " until you approve. Rejecting ends it."),
      h("label", {}, "Note", h("textarea", { name: "note", rows: 3, placeholder: "Optional. It is kept with the decision." })),
      h("div.buttons", {},
        h("button.primary", { name: "verdict", value: "approve", disabled }, icon("check"), "Approve"),
        h("button.danger", { name: "verdict", value: "reject", disabled }, icon("cross"), "Reject")),
      h("small", {}, `You decide as ${this.context.session.name}, and only on what this page shows.`));
  }
}
