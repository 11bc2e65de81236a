// The form that starts a run, with a field for each input.

import { Refusal, post } from "../api.js";
import { h, submitted } from "../dom.js";
import { Action, actionButton } from "./action.js";
import { icon } from "./icons.js";
import { body, card, prose } from "./layout.js";
import { capital } from "./words.js";

/** @import { Context, Input, Workflow } from "../types.js" */

/** The server reads each field's text as its input's type, as it does for `--input`. @param {Input} input @param {boolean} isWrong */
function field({ name, type, required, description, choices, default: preset }, isWrong) {
  const text = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const [shown, options] = [preset == null ? "" : text(preset), choices ?? (type === "boolean" ? [true, false] : null)];
  const common = { name, required, "aria-invalid": isWrong && "true" };
  const control = options
    ? h("select", common, h("option", { value: "" }, shown && `${shown} (default)`), options.map((value) => h("option", { value: text(value) }, text(value))))
    : ["array", "object"].includes(type)
      ? h("textarea.id", { ...common, rows: 2, placeholder: shown || `a JSON ${type}` })
      : h("input", { ...common, placeholder: shown, ...(type === "number" && { type, step: "any" }) });
  return h("label", { "data-key": name }, h("span", {}, h("b", {}, name), required && h("span.muted", {}, " required")), control, description && h("small", {}, prose(capital(description))));
}

/** Only signals start it, and it has no input in which a person could say what a signal would. @param {Workflow} workflow */
const needsSignal = ({ on, inputs }) => on.signal.length > 0 && !on.cron && !on.every && inputs.every((input) => input.default !== null);

export class StartForm {
  /** One for each visit, so that one visit starts one run however many answers are lost. */
  #key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  /** Requests that got no answer. @type {object[]} */
  #lost = [];

  /** @param {Context} context */
  constructor(context) {
    this.action = new Action(context);
  }

  /** @param {object} request @returns {Promise<{ id: string }>} */
  async #start(request) {
    const send = (/** @type {object} */ body) => post("/runs", body, this.#key);
    try {
      return await send(request).catch((error) => {
        if (!Refusal.of(error).isLost) throw error;
        this.#lost.push(request);
        return send(request);
      });
    } catch (error) {
      // The key is spent, so one of those did arrive, before the fields were changed.
      if (Refusal.of(error).status === 422 && this.#lost.length) return Promise.any(this.#lost.map(send)).catch(() => Promise.reject(error));
      throw error;
    }
  }

  /** @param {Workflow} workflow */
  view(workflow) {
    const { name, inputs, on } = workflow;
    if (needsSignal(workflow)) {
      return card("How it starts", null, body(h("p", {}, prose(`It needs a signal of the kind \`${on.signal.join("` or `")}\`. To start it for one, open that `), h("a", { href: "#/incidents" }, "incident"), ".")));
    }
    const onsubmit = submitted((fields) => this.action.take(async () => {
      const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== ""));
      location.assign(`#/runs/${(await this.#start({ workflow: name, inputs: given })).id}`);
    }));
    const wrong = this.action.error?.message.match(/input `([^`]+)`/)?.[1];
    return card("Start a run", null, h("form.card-body.stack", { onsubmit },
      inputs.length ? inputs.map((input) => field(input, input.name === wrong)) : h("p.muted", {}, "It takes no inputs."),
      this.action.view(),
      actionButton("button.primary", { "data-key": "start" }, icon("runs"), "Start")));
  }
}
