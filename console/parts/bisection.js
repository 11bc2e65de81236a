// A bisection as a line of commits, newest first: those that were tried, and the stretches between them.

import { h } from "../dom.js";
import { icon } from "./icons.js";
import { commit } from "./layout.js";
import { counted } from "./words.js";

/** @import { Bisection, Landmark } from "../types.js" */

const RESULTS = { passed: ["good", "check", "passes"], failed: ["bad", "cross", "fails"], skipped: ["plain", "dash", "fails in another way"] };

/** Runs from before there were pictures have no line. @param {Bisection} bisection */
export function commitLine({ line = [], culprit }) {
  const rows = (/** @type {Landmark} */ { commit: id, subject, back, result }, /** @type {number} */ n) => {
    const [tone, shape, word] = RESULTS[result];
    const between = back - (line[n - 1]?.back ?? -1) - 1;
    const isCulprit = id === culprit?.commit;
    return [
      between > 0 && h("li.between", {}, `${counted(between, "commit")} between`),
      h(`li.${tone}.${isCulprit ? "culprit" : ""}`, {},
        h("span.mark", {}, icon(shape)), commit(id), h("span.subject", { title: subject }, subject, isCulprit && h("span.author", {}, ` by ${culprit.author}`)), h("span.result", {}, isCulprit ? "the first that fails" : word)),
    ];
  };
  return line.length > 1 && (!culprit || line.some((one) => one.commit === culprit.commit)) && h("ol.commits", { "aria-label": "The commits that were tried, newest first" }, line.map(rows));
}
