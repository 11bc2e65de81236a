// One incident: how often, what it looks like, why it is one group, and what the gate said.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { histogram } from "../parts/counts.js";
import { icon } from "../parts/icons.js";
import { Action, body, card, facts, folded, heading, json, notice, prose, terminal } from "../parts/layout.js";
import { badge, mark, runTable } from "../parts/status.js";
import { capital, counted, when } from "../parts/words.js";

/** @import { Context, Page, Verdict, Why } from "../types.js" */

/** @param {string} title @param {Verdict} verdict */
function gate(title, { at, checks }) {
  return card(title, when(at), body(h("ul.rules", {}, checks.map(({ rule, met, detail }) =>
    h("li", {}, mark(met), h("div", {}, h("b", {}, capital(rule.replaceAll("_", " "))), h("p.muted", {}, prose(capital(detail)))))))));
}

/** @param {Why["samples"]} samples */
function sampled(samples) {
  const text = (/** @type {Why["samples"][0]} */ { reason, detail }) => (detail?.includes(reason) ? detail : [reason, detail].filter(Boolean).join("\n"));
  const [latest, ...others] = samples.toReversed();
  return latest && card("Latest sample", "redacted", body(
    terminal(text(latest)),
    folded("All of its fields", json(latest)),
    others.length > 0 && folded(counted(others.length, "other sample"), h("div.stack", {}, others.map((sample) => terminal(text(sample)))))));
}

/** @param {Context} context @param {string} id @returns {Page} */
export function incident(context, id) {
  const action = new Action(context);
  let title = "Incident";

  /** @param {Why} why */
  function buttons({ muted, open_run, samples, merged_into }) {
    const button = (/** @type {string} */ request, /** @type {string} */ shape, /** @type {string} */ label) =>
      h("button", { onclick: () => action.take(() => post(`/incidents/${id}/${request}`)), disabled: action.busy }, icon(shape), label);
    return context.session.role === "owner" && !merged_into && [
      muted ? button("unmute", "again", "Unmute") : button("mute", "pause", "Mute"),
      !open_run && samples.length > 0 && button("queue", "runs", "Start a run"),
    ];
  }

  async function load() {
    /** @type {Why} */
    const why = await get(`/incidents/${id}`);
    const { muted, merged_into, fix } = why;
    title = why.title || why.fingerprint;
    return () => {
      const chart = histogram(why.history);
      return h("div.stack", {},
        heading(title,
          [badge(why.status), h("span", {}, counted(why.count, "occurrence")), why.last_seen && h("span", {}, "last seen ", when(why.last_seen))],
          [buttons(why) || null, why.open_run && h("a.button", { href: `#/runs/${why.open_run}` }, "Open its run")].flat(),
          [h("a", { href: "#/incidents" }, "Incidents"), h("span.id", {}, why.id)]),
        action.view(),
        muted && notice("info", `Muted by ${muted.by}`, muted.until && [", ending ", when(muted.until)], ". It is still counted. ", muted.note),
        merged_into && notice("info", h("p", {}, "It is now counted as part of ", h("a", { href: `#/incidents/${merged_into}` }, merged_into), ".")),
        h("div.columns", { "data-key": "columns" },
          h("div.stack", {},
            card("Occurrences", chart.scale, body(chart.content)),
            why.decisions.length > 0 && card("Runs", null, runTable(why.decisions.toReversed())),
            sampled(why.samples),
            why.grouping.parts.length > 0 && card("Why these are one incident", "what they all have in common",
              body(facts(why.grouping.parts.map(({ kind, value }) => [capital(kind), h("span.id", {}, value)]))))),
          h("div.stack", {},
            why.gate && gate(why.gate.admitted ? "Why it got a run" : why.admitted ? "Why it gets no new run" : "Why it has no run", why.gate),
            why.admitted && !why.gate?.admitted && gate("Why it got its last run", why.admitted),
            card("Details", null, body(facts([
              ["Kind", why.kind],
              ["Source", why.source],
              ["First seen", when(why.first_seen)],
              ["Releases", why.releases.join(", ")],
              ["Asked by", why.requesters.join(", ")],
              ["Fixed", fix && [when(fix.at), fix.commit && [" in ", h("code", {}, fix.commit.slice(0, 10))]]],
              ["Fingerprint", h("span.id", {}, why.fingerprint)],
            ]))))));
    };
  }
  return { load, title: () => title };
}
