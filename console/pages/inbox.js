// What waits for a person, and why.

import { get, list } from "../api.js";
import { h } from "../dom.js";
import { isLocal } from "../parts/details.js";
import { icon } from "../parts/icons.js";
import { card, empty, heading, pager, prose, table } from "../parts/layout.js";
import { badge, runBadge } from "../parts/status.js";
import { capital, counted, firstLine, when } from "../parts/words.js";

/** @import { Context, LooseEnds, Page, Question, RunSummary } from "../types.js" */

/** @param {Question} question */
function row({ id, step, title, workflow, waiting_for, reason, since }) {
  return h("a.question-row", { href: `#/runs/${id}?tab=review`, "data-key": `${id} ${step}` },
    badge("asking", waiting_for ?? "decision"),
    h("div", {},
      h("b", {}, prose(capital(firstLine(reason)))),
      h("small", {}, [title, workflow, step].filter(Boolean).join(" · "), " · ", h("span.id", {}, id))),
    h("span.muted", {}, when(since)), icon("next"));
}

/** @param {RunSummary} run @param {string} query @param {string | false | null} detail */
const named = ({ id, title, workflow }, query, detail) =>
  [h("a.title", { href: `#/runs/${id}${query}` }, title || workflow), h("small", {}, h("span.id", {}, id), title && ` · ${workflow}`, detail && ` · ${detail}`)];

/** @param {LooseEnds} ends */
function looseEnds({ stopped, pull_requests }) {
  return [
    stopped.length > 0 && card("Stopped short", "in the last week", table([
      ["Run", "wide", (run) => named(run, "", run.reason)],
      ["Ended as", "", runBadge],
      ["Ended", "number.muted", (run) => when(run.ended)],
    ], stopped, (run) => run.id)),
    pull_requests.length > 0 && card("Pull requests to merge", null, table([
      ["Run", "wide", ({ pull_request: pull, ...run }) => named(run, pull && isLocal(pull) ? "?tab=pull" : "", pull && `#${pull.number}`)],
      ["Evidence", "", ({ pull_request: pull }) => pull && (pull.draft ? badge("stopped", "draft: weaker evidence") : badge("open", "ready for review"))],
      ["Started", "number.muted", (run) => when(run.created)],
    ], pull_requests, (run) => run.id)),
  ];
}

/** @param {Context} context @returns {Page} */
export function inbox(context) {
  async function load() {
    const [questions, ends] = await Promise.all([list("/inbox", { after: context.query.after }), get("/inbox/loose-ends")]);
    const about = questions.total ? `${counted(questions.total, "run")} cannot go on without a person. The oldest is first.` : "What needs a person comes here.";
    return () => h("div.stack", {},
      heading("Inbox", about),
      questions.items.length ? h("div.card.rows", { "data-key": "questions" }, questions.items.map(row))
        : looseEnds(ends).some(Boolean) ? h("p.card.card-body.muted", {}, "Nothing waits for a decision.")
        : empty("check", "Nothing waits for you", "To start a repair, run `mendloop fix -- COMMAND` with a command that fails. Its proposal will come here."),
      pager(context, questions.next),
      looseEnds(ends));
  }
  return { load, title: () => "Inbox" };
}
