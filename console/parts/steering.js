// Pausing, cancelling and retrying a run, each with a true account of what it will do.

import { post } from "../api.js";
import { h, submitted } from "../dom.js";
import { Action, actionButton, confirmation, focusConfirmation } from "./action.js";
import { icon } from "./icons.js";
import { prose } from "./layout.js";
import { outputOf } from "./review.js";
import { withItems } from "./steps.js";

/** @import { Context, Run } from "../types.js" */

/** The `always` steps that have yet to finish, by name. @param {Run} run */
export function cleanUp({ graph, steps }) {
  const unfinished = new Set(steps.filter(({ ended }) => !ended).map(({ name }) => name));
  return graph.filter(({ name, always }) => always && unfinished.has(name)).map(({ name }) => `\`${name}\``).join(", ");
}

/** @param {Run} run @param {Run[]} children */
function cancelEffects(run, children) {
  const isUnstarted = run.waiting_for === "slot" && run.steps.every(({ attempts }) => !attempts);
  const pulls = [run, ...children].map((one) => one.waiting_for === "merge" && outputOf(one, "pull_request"));
  return [
    `This ends the run and its processes.${cleanUp(run) && !isUnstarted ? ` Its clean-up still runs: ${cleanUp(run)}.` : ""}`,
    ...pulls.map((pull) => pull && `Pull request #${pull.number} stays open, with its branch \`${pull.branch}\`. mendloop no longer follows it: merge or close it yourself.`),
  ];
}

/** Whether a retry from this step comes after the one that would hear guidance. @param {Run} run @param {string | undefined} from */
function isPastGuidance({ graph, guided_from }, from) {
  const stage = (/** @type {unknown} */ step) => graph.find(({ name }) => name === step)?.stage ?? NaN;
  return stage(from) > stage(guided_from);
}

/** @param {Run} run @param {string | undefined} from */
function retryEffects(run, from) {
  if (from) {
    return [
      `\`${from}\` and all that follows it run again. Approvals and proofs among them no longer count.`,
      isPastGuidance(run, from) && "The same work is judged again. For new work, press Retry above, and give guidance.",
    ];
  }
  if (!run.guided_from) return ["Whatever did not pass runs again."];
  return [
    `With guidance, the work is done afresh from \`${run.guided_from}\`. Without, the same work is judged again.`,
    outputOf(run, "triage")?.agent === "builtin" && "The builtin agent takes no guidance: set `[agent]` in mendloop.toml first.",
  ];
}

export class Steering {
  /** What is being confirmed. @type {{ kind: "cancel" | "kill" | "retry", from?: string } | null} */
  #confirming = null;

  /** @param {Context} context */
  constructor(context) {
    this.context = context;
    this.action = new Action(context);
  }

  /** @param {Run} run @param {string} request @param {object} [body] @param {string} [key] */
  #steer(run, request, body, key) {
    // A form that was opened while the answer was on its way stays.
    const open = this.#confirming;
    this.action.take(async () => {
      await post(`/runs/${run.id}/${request}`, body, key);
      if (this.#confirming === open) this.#confirming = null;
    });
  }

  /** A handler that asks first. @param {"cancel" | "kill" | "retry" | null} kind @param {string} [from] */
  ask(kind, from) {
    return () => {
      this.#confirming = kind && { kind, from };
      this.context.draw();
      focusConfirmation();
    };
  }

  /** @param {Run} run @param {boolean} isPausing */
  buttons(run, isPausing) {
    if (run.ended) return !run.good && h("button", { onclick: this.ask("retry"), "data-key": "retry" }, icon("again"), "Retry");
    if (run.cancelling) return h("button", { onclick: this.ask("kill"), "data-key": "kill" }, icon("cross"), "End the clean-up");
    const [request, shape, label] = run.status === "paused" || isPausing ? ["resume", "runs", "Resume"] : ["pause", "pause", "Pause"];
    return [
      actionButton("button", { onclick: () => this.#steer(run, request), "data-key": "pause" }, icon(shape), label),
      h("button", { onclick: this.ask("cancel"), "data-key": "cancel" }, icon("cross"), "Cancel"),
    ];
  }

  /** @param {Run} run @param {Run[]} children Those that it waits for. */
  view(run, children) {
    const fitting = run.ended ? null : run.cancelling ? "kill" : "cancel";
    if (this.#confirming && !["retry", fitting].includes(this.#confirming.kind)) this.#confirming = null;
    return [this.action.view(), this.#confirming && this.#form(run, children, this.#confirming.kind, this.#confirming.from)];
  }

  /** @param {Run} run @param {Run[]} children @param {string} kind @param {string | undefined} from */
  #form(run, children, kind, from) {
    const said = (/** @type {(string | false)[]} */ effects) => effects.map((text) => text && h("p", {}, prose(text)));
    if (kind === "retry") {
      return confirmation("button.primary", "Run again", submitted(({ note }) => this.#steer(run, "retry", { from, note })), this.ask(null),
        said(retryEffects(run, from)), !isPastGuidance(run, from) && h("label", {}, "Guidance for the agent", h("textarea", { name: "note", rows: 2, placeholder: "Optional" })));
    }
    if (kind === "kill") {
      return confirmation("button.danger", "Kill the clean-up", submitted(() => this.#steer(run, "cancel")), this.ask(null),
        said([`The run is already being cancelled. This kills its clean-up, which may leave things half done${cleanUp(run) && `: ${cleanUp(run)} will not finish`}.`]));
    }
    // A second cancel kills the clean-up. With this key, one from a page that has fallen behind is not a second.
    const rounds = [run.steps, withItems(run)].map((steps) => steps.reduce((sum, { generation }) => sum + generation, 0));
    const key = `cancel ${run.id} ${rounds}`;
    return confirmation("button.danger", "Cancel the run", submitted(() => this.#steer(run, "cancel", {}, key)), this.ask(null), said(cancelEffects(run, children)));
  }
}
