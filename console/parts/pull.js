// A pull request on the local forge, which has no page of its own.

import { Refusal } from "../api.js";
import { h } from "../dom.js";
import { diffView } from "./diff.js";
import { body, card, commit, facts, notice, problem, prose, raw } from "./layout.js";
import { markdown } from "./markdown.js";
import { badge } from "./status.js";
import { capital, counted } from "./words.js";

/** @import { Diff } from "./diff.js" */
/** @import { PullRequest, Run } from "../types.js" */

/** @param {Run} run @param {PullRequest | Refusal} pull @param {Diff | undefined} patch @param {() => void} draw */
export function pullView(run, pull, patch, draw) {
  if (pull instanceof Refusal) return problem(pull);
  const { number, title, state, draft, reason, branch, into, url } = pull;
  // The wait's first line only says that it is open.
  const ways = state === "open" && run.waits.find(({ what }) => what === "merge")?.summary.replace(/^.*\n/, "");
  return h("div.columns", { "data-key": "pull" },
    h("div.stack", {},
      card(`#${number} ${title}`, [draft && state === "open" && badge("stopped", "draft"), badge(state)], body(
        reason && notice("info", prose(capital(reason))), markdown(pull.body))),
      patch && card("Changes", counted(patch.files.length, "file"), body(diffView(patch, new Map(), draw)))),
    h("div.stack.rail", {},
      ways && card("What to do", null, body(raw(ways.replace(/^ +(.+?:) +/gm, "$1\n  ")))),
      card("Details", null, body(facts([
        ["From", h("code", {}, branch)],
        ["Into", h("code", {}, into)],
        ["Commit", commit(pull.commit)],
        ["File", h("span.id", {}, url)],
      ])))));
}
