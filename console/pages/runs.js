// Every run, newest first, a page at a time.

import { address, gather, get } from "../api.js";
import { h } from "../dom.js";
import { paced } from "../pace.js";
import { choices, days, menu, period, searchForm } from "../parts/filters.js";
import { empty, heading, pager } from "../parts/layout.js";
import { outcomeWords, runTable } from "../parts/status.js";
import { counted, number } from "../parts/words.js";

/** @import { Context, Page, Totals, Workflow } from "../types.js" */

const PAGE = 50;
const STATUSES = ["running", "waiting", "pending", "paused", "succeeded", "failed", "cancelled"];

/** A run that has an outcome is shown by it, and so is not among those that just succeeded or were cancelled. @param {Record<string, string>} query */
function filter(query) {
  const { status, workflow, search } = query;
  const outcome = query.outcome || (["succeeded", "cancelled"].includes(status) ? "none" : null);
  return { status, outcome, workflow, search, ...period(query) };
}

/** @param {Context} context @returns {Page} */
export function runs(context) {
  /** @type {Workflow[] | undefined} */
  let workflows;
  /** @type {(Totals & { of: string }) | undefined} */
  let totals;
  const counting = () => address("/runs/totals", filter(context.query));
  // Counting reads the whole history, so the list does not wait for it, and reports what is wrong for both.
  const count = paced(async () => {
    const of = counting();
    totals = await get(of).then((found) => ({ ...found, of }), () => totals);
    context.draw();
  });

  async function load() {
    const wanted = { ...filter(context.query), after: context.query.after };
    workflows ??= await get("/workflows");
    const found = await gather("/runs", wanted, PAGE);
    count();
    return () => {
      const { workflow, outcome } = context.query;
      const current = totals?.of === counting() ? totals : undefined;
      const names = new Set([...(workflows ?? []).map(({ name }) => name), workflow].filter(Boolean));
      const outcomes = new Set([...Object.keys(totals?.outcomes ?? {}), outcome].filter(Boolean).sort());
      const option = (/** @type {string} */ word) => [word, `${outcomeWords(word)}${current ? ` (${number(current.outcomes[word] ?? 0)})` : ""}`];
      return h("div.stack", {},
        heading("Runs", "Every run of every workflow, newest first."),
        searchForm(context, "search", "Search runs", "Words of a title, or an id", days(context)),
        h("div.filters", { "data-key": "filters" },
          choices(context, "status", STATUSES, { outcome: null }),
          menu(context, "outcome", "Outcome", [["", "Any outcome"], ...[...outcomes].map(option)], { status: null }),
          menu(context, "workflow", "Workflow", [["", "All workflows"], ...[...names].map((name) => [name, name])]),
          h("span.total", { role: "status" }, current && counted(current.runs, "run"))),
        found.items.length ? h("div.card", { "data-key": "runs" }, runTable(found.items))
          : Object.values(wanted).some(Boolean) ? empty("runs", "No run matches", h("a", { href: "#/runs" }, "Show all runs"))
          : empty("runs", "There are no runs yet", "Start one from Workflows, or run `mendloop fix -- COMMAND` or `mendloop run FILE`."),
        pager(context, found.next));
    };
  }
  return { load, title: () => "Runs" };
}
