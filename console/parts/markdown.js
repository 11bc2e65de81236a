// The Markdown that pull requests are written in, as elements. It makes no link or image, and other markup stays text.

import { h } from "../dom.js";
import { folded, raw } from "./layout.js";

/** @import { Leaf } from "../dom.js" */

const INLINE = /\\([!-/:-@[-`{-~])|(?<!`)(`+)(?!`)(.+?)(?<!`)\2(?!`)|\*\*([^*]+)\*\*/g;
const ITEM = /^(?:([-*])|\d+\.) +(?:\[([ x])\] )?/;

/** @param {string} text @returns {Leaf[]} */
function inline(text) {
  let end = 0;
  const parts = [...text.matchAll(INLINE)].flatMap(({ 0: whole, 1: escaped, 3: code, 4: bold, index }) => {
    const before = text.slice(end, index);
    end = index + whole.length;
    return [before, escaped ?? (code ? h("code", {}, code.trim()) : h("b", {}, inline(bold)))];
  });
  return [...parts, text.slice(end)];
}

/** @param {string} line */
function item(line) {
  const [lead, , box] = line.match(ITEM) ?? [""];
  return h(`li.${box ? "task" : ""}`, {}, box && (box === "x" ? "☑ " : "☐ "), inline(line.slice(lead.length)));
}

/** Takes blocks off the front of `lines`, up to the line `last`. @param {string[]} lines @param {string} [last] @returns {Node[]} */
function blocks(lines, last) {
  const takeWhile = (/** @type {(line: string) => boolean} */ fits) => {
    const end = lines.findIndex((line) => !fits(line));
    return lines.splice(0, end < 0 ? lines.length : end);
  };
  const made = [];
  for (let line; (line = lines.shift()) !== undefined && line !== last; ) {
    const [fence, title, listed] = [line.match(/^`{3,}(?=[^`]*$)/)?.[0], line.match(/^#{1,6} +(.*)/)?.[1], line.match(ITEM)];
    if (fence) {
      made.push(raw(takeWhile((next) => !next.startsWith(fence)).join("\n")));
      lines.shift();
    } else if (line === "<details>" && !last) {
      const summary = lines[0]?.match(/^<summary>(.*)<\/summary>$/)?.[1];
      if (summary) lines.shift();
      made.push(folded(summary ?? "Details", blocks(lines, "</details>")));
    } else if (title) made.push(h("h3", {}, inline(title)));
    else if (listed) made.push(h(listed[1] ? "ul" : "ol", {}, [line, ...takeWhile((next) => ITEM.test(next))].map(item)));
    else if (line.startsWith("> ")) made.push(h("blockquote", {}, inline(line.slice(2))));
    else if (line.trim()) made.push(h("p", {}, inline(line)));
  }
  return made;
}

/** @param {string} text */
export const markdown = (text) => h("div.stack.markdown", {}, blocks(text.replaceAll("\u2060", "").split(/\r?\n/)));
