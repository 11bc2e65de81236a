// A unified diff, file by file, with the files that a proof may not rest on marked.

import { codeOf, h } from "../dom.js";
import { icon } from "./icons.js";
import { notice } from "./layout.js";
import { counted } from "./words.js";

/** @typedef {{ kind: string, old: number | null, new: number | null, text: string }} Line */
/** @typedef {{ path: string, was: string | null, notes: string[], lines: Line[] }} File */
/** @typedef {{ files: File[], cut: boolean }} Diff */

/** Lines in all. Files past it are drawn when they are unfolded. */
const DRAWN = 1500;
/** Characters that reorder or hide text, so that a reviewer would read other code than what runs. */
const UNSEEN = /([\0-\x08\x0b-\x1f\x7f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff])/;

/** Undoes git's quoting of unusual paths. @param {string} path */
function unquote(path) {
  if (!path.startsWith('"')) return path.replace(/\t$/, "");
  const octets = [...path.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|(.)/gu)].flatMap(([, octal, escaped, other]) =>
    octal ? [parseInt(octal, 8)] : [...new TextEncoder().encode(other ?? { n: "\n", t: "\t" }[escaped] ?? escaped)]);
  return new TextDecoder().decode(new Uint8Array(octets));
}

/** @param {string} text @returns {File[]} */
export function parseDiff(text) {
  return text.split(/(?:^|\n)diff --git /).slice(1).map((part) => {
    const [names, ...rows] = part.split("\n");
    // Both names are the same, unless a later line says otherwise.
    /** @type {File} */
    const file = { path: unquote(names.slice((names.length + 1) / 2)).slice(2), was: null, notes: [], lines: [] };
    let [old, next] = [0, 0];
    for (const row of rows) {
      const hunk = row.match(/^@@ -(\d+)\S* \+(\d+)/);
      if (hunk) {
        [old, next] = [Number(hunk[1]), Number(hunk[2])];
        file.lines.push({ kind: "hunk", old: null, new: null, text: row });
      } else if (file.lines.length) {
        const kind = { "+": "added", "-": "removed", " ": "kept", "\\": "hunk" }[row.charAt(0)];
        const [inOld, inNew] = [kind === "kept" || kind === "removed", kind === "kept" || kind === "added"];
        if (kind) file.lines.push({ kind, old: inOld ? old++ : null, new: inNew ? next++ : null, text: row.slice(1) });
      } else if (row.startsWith("rename from ")) file.was = unquote(row.slice(12));
      else if (row.startsWith("rename to ")) file.path = unquote(row.slice(10));
      else if (/^(new|deleted) file/.test(row)) file.notes.push(row.endsWith("120000") ? row.replace(/file.*/, "symbolic link") : row.split(" ")[0]);
      else if (row.startsWith("new mode")) file.notes.push(row.slice(4));
      else if (/^(GIT binary|Binary files)/.test(row)) file.notes.push("binary");
    }
    return file;
  });
}

/** @param {string} text */
function visible(text) {
  return text.replace(/\r$/, "").split(UNSEEN).map((part, n) => (n % 2 ? h("mark", {}, codeOf(part)) : part));
}

/** @param {Line[]} lines */
function drawLines(lines) {
  const signs = new Map([["added", "+"], ["removed", "−"]]);
  return lines.map((line) => h(`div.${line.kind}`, {},
    h("span.at", {}, line.old), h("span.at", {}, line.new), h("span.sign", {}, signs.get(line.kind)), h("span.text", {}, visible(line.text))));
}

/** @type {WeakSet<File>} */
const unfolded = new WeakSet();

/** @param {Diff} diff @param {Map<string, string>} marks Why a path is marked. @param {() => void} draw */
export function diffView({ files, cut }, marks, draw) {
  let room = DRAWN;
  const view = (/** @type {File} */ file) => {
    const why = marks.get(file.path) ?? marks.get(file.was ?? "");
    const count = (/** @type {string} */ kind) => file.lines.filter((line) => line.kind === kind).length;
    const fits = file.lines.length <= room;
    if (fits) room -= file.lines.length;
    const unfold = () => (unfolded.add(file), draw());
    return h(`details.file.${why ? "protected" : ""}`, { open: true, "data-key": file.path },
      h("summary", {}, icon("next"),
        h("span.path", {}, file.was && [...visible(file.was), " → "], visible(file.path)),
        file.notes.map((note) => h("span.tag", {}, note)),
        why && h("span.badge.warn", {}, icon("lock"), why),
        h("span.changes", {}, h("span.good", {}, `+${count("added")}`), " ", h("span.bad", {}, `−${count("removed")}`))),
      fits || unfolded.has(file)
        ? h("div.lines", {}, drawLines(file.lines))
        : h("button.link", { onclick: unfold }, `Show ${counted(file.lines.length, "line")}`));
  };
  const redacted = files.some((file) => file.lines.some((line) => line.text.includes("[REDACTED")));
  return h("div.stack.diff", {},
    cut && notice("warn", "The diff is too long to show whole. Read the rest with git."),
    redacted && notice("warn", "What looks like a secret is hidden here. Read those lines with git."),
    files.map(view));
}
