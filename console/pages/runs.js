// Every run, newest first, a page at a time.

import { get, list } from "../api.js";
import { h, submitted } from "../dom.js";
import { choices, empty, heading, here, pager } from "../parts/layout.js";
import { runTable } from "../parts/status.js";

/** @import { Context, Page, Workflow } from "../types.js" */

const PAGE = 50;
const STATUSES = ["running", "waiting", "pending", "paused", "succeeded", "failed", "cancelled"];

/** @param {Context} context @returns {Page} */
export function runs(context) {
  /** @type {Workflow[] | undefined} */
  let workflows;

  async function load() {
    const { status, workflow, after } = context.query;
    workflows ??= await get("/workflows");
    const found = await list("/runs", { status, workflow, after, limit: PAGE });
    const names = [...new Set([...(workflows ?? []).map(({ name }) => name), workflow].filter(Boolean))];
    const choose = (/** @type {{ target: HTMLSelectElement }} */ { target }) => location.assign(here(context, { workflow: target.value, after: null }));
    const open = submitted(({ id }) => location.assign(`#/runs/${id.trim()}`));
    return () => h("div.stack", {},
      heading("Runs", "Every run of every workflow, newest first.",
        h("form", { onsubmit: open }, h("input", { name: "id", type: "search", required: true, pattern: "\\s*[0-9a-fA-F]+\\s*", placeholder: "Open a run by its id", "aria-label": "Open a run by its id" }))),
      h("div.filters", { "data-key": "filters" },
        choices(context, "status", STATUSES),
        h("select", { onchange: choose, "aria-label": "Workflow" },
          h("option", { value: "", selected: !workflow }, "All workflows"),
          names.map((name) => h("option", { value: name, selected: name === workflow }, name)))),
      found.items.length ? h("div.card", { "data-key": "runs" }, runTable(found.items))
        : found.next ? empty("runs", "None of the runs that were looked at matches", "The next page looks further back.")
        : status || workflow || after ? empty("runs", "No run matches", h("a", { href: "#/runs" }, "Show all runs"))
        : empty("runs", "There are no runs yet", "Start one from Workflows, or run `mendloop fix -- COMMAND` or `mendloop run FILE`."),
      pager(context, found.next));
  }
  return { load, title: () => "Runs" };
}
