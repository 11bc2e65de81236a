// Failures grouped by fingerprint.

import { list } from "../api.js";
import { h } from "../dom.js";
import { sparkline } from "../parts/counts.js";
import { choices, days, menu, period, searchForm } from "../parts/filters.js";
import { empty, heading, pager, table } from "../parts/layout.js";
import { badge } from "../parts/status.js";
import { counted, number, when } from "../parts/words.js";

/** @import { Context, Incident, Listing, Page } from "../types.js" */

const STATUSES = ["observed", "open", "regressed", "unresolved", "fixed", "resolved", "handled", "declined", "muted"];

/** @param {Context} context @returns {Page} */
export function incidents(context) {
  async function load() {
    const { status, search, sort, after } = context.query;
    const wanted = { status, search, after, ...period(context.query) };
    /** @type {Listing<Incident>} */
    const found = await list("/incidents", { ...wanted, sort });
    const rows = () => table([
      ["Incident", "wide", (incident) => [
        h("a.title", { href: `#/incidents/${incident.id}` }, incident.title || incident.fingerprint),
        h("small", {}, h("span.id", {}, incident.id), [incident.kind !== "failure" && incident.kind, incident.source].filter(Boolean).map((fact) => ` · ${fact}`)),
      ]],
      ["Status", "", (incident) => badge(incident.status)],
      ["Over time", "minor", (incident) => sparkline(incident.history)],
      ["Count", "number", (incident) => h("b", {}, number(incident.count))],
      ["Last seen", "minor.number", (incident) => when(incident.last_seen)],
    ], found.items, (incident) => incident.id);
    return () => h("div.stack", {},
      heading("Incidents", "Each is one failure, across all of its occurrences."),
      searchForm(context, "search", "Search incidents", "Title, source, release or id", days(context)),
      h("div.filters", { "data-key": "filters" },
        choices(context, "status", STATUSES),
        menu(context, "sort", "Order", [["", "Most frequent"], ["recent", "Most recent"]]),
        h("span.total", { role: "status" }, counted(found.total, "incident"))),
      found.items.length ? h("div.card", { "data-key": "incidents" }, rows())
        : Object.values(wanted).some(Boolean) ? empty("incidents", "No incident matches", h("a", { href: "#/incidents" }, "Show all incidents"))
        : empty("incidents", "No signal has come yet", "Read a log with `mendloop ingest FILE`, add a `[[source]]` to mendloop.toml, or give an application a token from `mendloop token add NAME --role source`."),
      pager(context, found.next));
  }
  // Sorting reads every incident, which is too much to do at each event.
  return { load, title: () => "Incidents", follows: () => false };
}
