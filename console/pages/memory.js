// What past runs taught.

import { list } from "../api.js";
import { h } from "../dom.js";
import { searchForm } from "../parts/filters.js";
import { body, bullets, empty, facts, heading, pager, prose } from "../parts/layout.js";
import { outcomeBadge, runLink } from "../parts/status.js";
import { when } from "../parts/words.js";

/** @import { Context, Lesson, Page } from "../types.js" */

/** @param {Lesson} lesson */
function lessonCard({ run, at, failure, outcome, reason, pattern, cause, fix, files, findings, proof }) {
  return h("article.card", { "data-key": run },
    h("div.card-head", {}, h("h2", {}, failure || "A run"), h("div.aside.spaced", {}, runLink(run), when(at), outcomeBadge(outcome))),
    body(facts([
      ["Pattern", pattern && h("span.tag", {}, pattern)],
      ["Cause", cause && prose(cause)],
      ["Fix", fix && prose(fix)],
      ["Files", files.length > 0 && h("div.files", {}, files.map((path) => h("code", {}, path)))],
      ["Findings", bullets(findings)],
      ["Proof", proof],
      ["Reason", reason && prose(reason)],
    ])));
}

/** @param {Context} context @returns {Page} */
export function memory(context) {
  async function load() {
    const { query, after } = context.query;
    const found = await list("/memory", { query, after, limit: 20 });
    return () => h("div.stack", {},
      heading("Memory", "The cause, the fix and the real outcome of each repair, bad ones too."),
      searchForm(context, "query", "Search memory", "Words, a file, or an error's text"),
      found.items.length ? found.items.map(lessonCard)
        : query ? empty("memory", "No lesson matches", "Try fewer words, or paste the error's own message.")
        : empty("memory", "Nothing has been learned yet", "Each repair leaves a lesson here. Start one with `mendloop fix -- COMMAND`."),
      pager(context, found.next));
  }
  return { load, title: () => "Memory" };
}
