// What narrows a list. The address holds every filter, and the controls only show it.

import { h, submitted } from "../dom.js";
import { here } from "./layout.js";
import { capital } from "./words.js";

/** @import { Query } from "../api.js" */
/** @import { Child } from "../dom.js" */
/** @import { Context } from "../types.js" */

/** Links that set one parameter. @param {Context} context @param {string} name @param {string[]} values @param {Query} [also] */
export function choices(context, name, values, also = {}) {
  const link = (/** @type {string} */ value) =>
    h("a", { href: here(context, { ...also, [name]: value, after: null }), "aria-current": (context.query[name] ?? "") === value && "true" }, capital(value || "all"));
  return h("nav.choices", { "aria-label": capital(name) }, ["", ...values].map(link));
}

/** The first option is the default. @param {Context} context @param {string} name @param {string} label @param {string[][]} options Values and their words. @param {Query} [also] */
export function menu(context, name, label, options, also = {}) {
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) => location.assign(here(context, { ...also, [name]: target.value, after: null }));
  return h("select", { name, onchange, autocomplete: "off", "aria-label": label, "data-filter": true },
    options.map(([value, text]) => h("option", { value, selected: value === (context.query[name] ?? ""), "data-key": value }, text)));
}

/** @param {Context} context @param {string} name @param {string} label @param {string} placeholder @param {Child[]} more */
export function searchForm(context, name, label, placeholder, ...more) {
  const onsubmit = submitted((fields) => location.assign(here(context, { ...fields, [name]: fields[name].trim(), after: null })));
  return h("form.search", { role: "search", autocomplete: "off", onsubmit, "data-key": "search" },
    h("input", { name, type: "search", value: context.query[name], maxlength: 2000, placeholder, "aria-label": label, "data-filter": true }),
    ...more, h("button", {}, "Search"));
}

/** The first and the last day, for a search form. @param {Context} context */
export function days({ query }) {
  const day = (/** @type {string} */ name) =>
    h("label", {}, capital(name), h("input", { name, type: "date", min: "1970-01-02", max: "9998-12-31", value: query[name], "data-filter": true }));
  return [day("from"), day("to")];
}

/** Those days in the reader's time zone, as the API takes them. It is left to refuse what is no date. @param {Record<string, string>} query */
export function period({ from, to }) {
  const midnight = (/** @type {string | undefined} */ day, /** @type {number} */ later) => {
    const time = new Date(`${day}T00:00`);
    return Number.isNaN(time.setDate(time.getDate() + later)) ? day : time.toISOString();
  };
  return { since: midnight(from, 0), before: midnight(to, 1) };
}

/** A control that has been touched no longer follows its attributes, as after Back. @param {Record<string, string>} query */
export function matchAddress(query) {
  for (const control of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("[data-filter]"))) {
    if (control.value !== (query[control.name] ?? "")) control.value = query[control.name] ?? "";
  }
}
