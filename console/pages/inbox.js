// What waits for a person, and why.

import { list } from "../api.js";
import { h } from "../dom.js";
import { icon } from "../parts/icons.js";
import { card, empty, heading, pager, prose } from "../parts/layout.js";
import { badge, runTable } from "../parts/status.js";
import { capital, counted, firstLine, when } from "../parts/words.js";

/** @import { Context, Page, Question, RunSummary } from "../types.js" */

/** @param {Question} question */
function row({ id, step, title, workflow, waiting_for, reason, since }) {
  return h("a.question-row", { href: `#/runs/${id}?tab=review`, "data-key": `${id} ${step}` },
    badge("asking", waiting_for ?? "decision"),
    h("div", {},
      h("b", {}, prose(capital(firstLine(reason)))),
      h("small", {}, [title, workflow, step].filter(Boolean).join(" · "), " · ", h("span.id", {}, id))),
    h("span.muted", {}, when(since)), icon("next"));
}

/** @param {Context} context @returns {Page} */
export function inbox(context) {
  async function load() {
    const [questions, waiting] = await Promise.all([
      list("/inbox", { after: context.query.after }),
      list("/runs", { status: "waiting", limit: 200 }),
    ]);
    const pulls = waiting.items.filter((/** @type {RunSummary} */ run) => run.waiting_for === "merge");
    const about = questions.total ? `${counted(questions.total, "run")} cannot go on without a person. The oldest is first.` : "What needs a person comes here.";
    return () => h("div.stack", {},
      heading("Inbox", about),
      questions.items.length
        ? h("div.card.rows", { "data-key": "questions" }, questions.items.map(row))
        : empty("check", "Nothing waits for you", "To start a repair, run `mendloop fix -- COMMAND` with a command that fails. Its proposal will come here."),
      pager(context, questions.next),
      pulls.length > 0 && card("Pull requests to merge", "proven, and open on the forge", runTable(pulls)));
  }
  return { load, title: () => "Inbox" };
}
