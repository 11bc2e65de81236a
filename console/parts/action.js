// What a person asks of the server: one thing at a time, shown at once, with its refusal kept.

import { Refusal } from "../api.js";
import { h } from "../dom.js";
import { pause } from "../pace.js";
import { problem } from "./layout.js";

/** @import { Attributes, Child } from "../dom.js" */
/** @import { Context } from "../types.js" */

/** An action changes what is under the pointer. For this long after, a press was meant for what was there before. */
export const SETTLE_MS = 600;
/** How long the buttons wait for the page to show what was done. */
const PATIENCE_MS = 5000;

/** One for the whole console, because an action can lead to another page. */
let busy = false;

export class Action {
  /** @type {Refusal | null} */
  error = null;
  #comebacks = 0;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
  }

  /** @param {() => unknown} request @param {() => void} [shown] Called once the page shows that it was done. */
  async take(request, shown) {
    if (busy) return;
    [busy, this.error] = [true, null];
    this.context.draw();
    try {
      await request();
    } catch (error) {
      [this.error, this.#comebacks] = [Refusal.of(error), this.context.comebacks];
    }
    const isUp = await Promise.race([this.context.reread(), pause(PATIENCE_MS)]);
    if (isUp && this.error?.isLost) this.error = new Refusal(-1, "no answer came", "the page is up to date. If it does not show what you did, do it again.");
    this.context.draw();
    if (!this.error) shown?.();
    await pause(SETTLE_MS);
    busy = false;
    this.context.draw();
  }

  view() {
    if (this.error?.isLost && this.#comebacks !== this.context.comebacks) this.error = null;
    return this.error && problem(this.error);
  }
}

/**
 * A button that leads to an action. While one is under way it does nothing, but is not `disabled`, which would take its focus.
 * @param {string} selector @param {Attributes} attributes @param {Child[]} children
 */
export const actionButton = (selector, attributes, ...children) => h(selector, { ...attributes, "aria-disabled": busy && "true" }, ...children);

/** Puts the keyboard in the form that asks whether to go on. */
export const focusConfirmation = () => /** @type {HTMLElement | null} */ (document.querySelector(".confirm :is(select, textarea, .leave)"))?.focus();

/**
 * That form.
 * @param {string} selector @param {string} label @param {(event: SubmitEvent) => void} onsubmit @param {() => void} leave @param {Child[]} content
 */
export function confirmation(selector, label, onsubmit, leave, ...content) {
  return h("form.card.card-body.stack.confirm", { onsubmit, "data-key": label }, ...content,
    h("div.actions", {}, actionButton(selector, {}, label), h("button.leave", { type: "button", onclick: leave }, "Leave it")));
}
