// The pieces that pages are made of.

import { address } from "../api.js";
import { h } from "../dom.js";
import { icon } from "./icons.js";
import { capital, plain } from "./words.js";

/** @import { Query, Refusal } from "../api.js" */
/** @import { Child } from "../dom.js" */
/** @import { Context } from "../types.js" */

/** Text whose `quoted` parts are set as code. @param {string} text */
export const prose = (text) => text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? h("code", {}, part) : part));

/** @param {Child} title @param {Child} about @param {Child} [actions] @param {Child} [above] */
export function heading(title, about, actions, above) {
  return h("div.heading", { "data-key": "heading" },
    h("div", {}, above && h("div.crumbs", {}, above), h("h1", {}, title), h("div.about", {}, about)),
    h("div.actions", {}, actions));
}

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function card(title, aside, ...content) {
  return h("section.card", { "data-key": title },
    h("div.card-head", {}, h("h2", {}, title), h("div.aside", {}, aside)), ...content);
}

/** A card's padded content. @param {Child[]} content */
export const body = (...content) => h("div.card-body.stack", {}, ...content);

/** What an empty page says, which is what to do next. @param {string} shape @param {string} title @param {Child} next */
export function empty(shape, title, next) {
  const advice = typeof next === "string" ? prose(next) : next;
  return h("div.card.empty", { "data-key": "empty" }, icon(shape), h("h2", {}, title), h("p", {}, advice));
}

/** @param {"good" | "bad" | "warn" | "info"} tone @param {Child[]} content */
export const notice = (tone, ...content) => h(`div.notice.${tone}`, {}, ...content);

/** @param {Refusal} error */
export function problem({ message, hint }) {
  return h("div.notice.bad", { role: "alert", "data-key": "problem" },
    h("b", {}, prose(capital(message))), hint && h("p", {}, prose(capital(hint))));
}

/** Names and values. One without a value is left out. @param {[Child, Child][]} pairs */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", {}, given.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/** @param {string} id */
export const commit = (id) => h("code", { title: id }, id.slice(0, 10));

/** @param {string[] | undefined} items */
export const bullets = (items) => !!items?.length && h("ul", {}, items.map((item) => h("li", {}, prose(item))));

/** Raw text, which scrolls by keyboard too. @param {string} text */
export const raw = (text) => h("pre.raw", { tabindex: 0 }, plain(text).trimEnd());

/** What a program printed. @param {string} text */
export const terminal = (text) => h("pre.raw.terminal", { tabindex: 0 }, plain(text).trimEnd());

/** @param {unknown} value */
export const json = (value) => raw(JSON.stringify(value, null, 2));

/** @param {string} summary @param {Child} content @param {boolean} [open] */
export const folded = (summary, content, open = false) =>
  h("details.fold", { open, "data-key": summary }, h("summary", {}, icon("next"), summary), content);

/** A link to somewhere else, if `url` is a web address. @param {unknown} url @param {string} text */
export function outside(url, text) {
  const isWeb = typeof url === "string" && /^https?:\/\//.test(url);
  return isWeb ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : h("span", { title: `${url ?? ""}` }, text);
}

/**
 * A column is its heading and its classes: `wide` takes the spare room, and `minor` gives way on a phone.
 * @template T
 * @param {[string, string, (item: T) => Child][]} columns @param {T[]} items @param {(item: T) => string} [key]
 */
export function table(columns, items, key) {
  const row = (/** @type {T} */ item) =>
    h("tr", { "data-key": key?.(item) }, columns.map(([, kind, cell]) => h(`td.${kind}`, {}, cell(item))));
  return h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([name, kind]) => h(`th.${kind}`, { scope: "col" }, name)))),
    h("tbody", {}, items.map(row)));
}

/** The open page's address with some parameters changed. @param {Context} context @param {Query} changes */
export const here = (context, changes) => address(location.hash.split("?")[0] || "#/inbox", { ...context.query, ...changes });

/** @param {Context} context @param {string | null} next */
export function pager(context, next) {
  return (next || context.query.after) && h("nav.pager", { "aria-label": "Pages", "data-key": "pager" },
    context.query.after && h("a.button", { href: here(context, { after: null }) }, "First page"),
    next && h("a.button", { href: here(context, { after: next }) }, "Next page"));
}
