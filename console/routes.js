// Which page an address means.

import { h } from "./dom.js";
import { funnel } from "./pages/funnel.js";
import { inbox } from "./pages/inbox.js";
import { incident } from "./pages/incident.js";
import { incidents } from "./pages/incidents.js";
import { memory } from "./pages/memory.js";
import { run } from "./pages/run.js";
import { runs } from "./pages/runs.js";
import { workflow } from "./pages/workflow.js";
import { workflows } from "./pages/workflows.js";
import { empty } from "./parts/layout.js";

/** @import { Context, Page } from "./types.js" */

/** @type {{ name: string, label: string, all: (context: Context) => Page, one?: (context: Context, id: string) => Page }[]} */
export const SECTIONS = [
  { name: "inbox", label: "Inbox", all: inbox },
  { name: "runs", label: "Runs", all: runs, one: run },
  { name: "incidents", label: "Incidents", all: incidents, one: incident },
  { name: "workflows", label: "Workflows", all: workflows, one: workflow },
  { name: "memory", label: "Memory", all: memory },
  { name: "funnel", label: "Funnel", all: funnel },
];

/** An id as one part of an API's path, however much of it the address had escaped. @param {string} id */
function escaped(id) {
  try {
    return encodeURIComponent(decodeURIComponent(id));
  } catch {
    return encodeURIComponent(id);
  }
}

/** @param {string} path @param {Context} context @returns {Page} */
export function route(path, context) {
  const [, name, id] = path.match(/^\/(\w*)(?:\/([^/]+))?\/?$/) ?? [];
  const section = SECTIONS.find((section) => section.name === (name === "" ? "inbox" : name));
  const back = () => h("a.button", { href: "#/inbox" }, "Go to the inbox");
  const lost = async () => () => empty("inbox", "There is no such page", back());
  const page = id ? (/^\.\.?$/.test(escaped(id)) ? undefined : section?.one?.(context, escaped(id))) : section?.all(context);
  return page ?? { title: () => "Not found", load: lost };
}
