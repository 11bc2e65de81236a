// One incident: how often, what it looks like, why it is one group, and what the gate said.

import { Refusal, get, post } from "../api.js";
import { h, submitted } from "../dom.js";
import { Action, actionButton, confirmation, focusConfirmation } from "../parts/action.js";
import { histogram } from "../parts/counts.js";
import { icon } from "../parts/icons.js";
import { body, card, facts, folded, heading, json, notice, prose, terminal } from "../parts/layout.js";
import { badge, mark, runTable } from "../parts/status.js";
import { capital, counted, when } from "../parts/words.js";

/** @import { Context, Page, Verdict, Why } from "../types.js" */

const PERIODS = [["", "Until it is unmuted"], ["1h", "An hour"], ["8h", "Eight hours"], ["1d", "A day"], ["7d", "A week"], ["30d", "30 days"]];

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
  /** What is being confirmed. @type {"mute" | "queue" | null} */
  let confirming = null;

  /** @param {typeof confirming} what */
  const ask = (what) => () => {
    confirming = what;
    context.draw();
    focusConfirmation();
  };

  /** @param {string} request @param {object} [body] */
  const send = (request, body) => post(`/incidents/${id}/${request}`, body).then(() => (confirming = null));

  /** A mute is no event, so this page may not know of one yet. */
  const start = () => action.take(async () => ((await get(`/incidents/${id}`)).muted ? (confirming = "queue") : send("queue")), focusConfirmation);

  /** @param {Why} why */
  function buttons({ muted, open_run, samples, merged_into }) {
    return context.session.role === "owner" && !merged_into && [
      muted ? actionButton("button", { onclick: () => action.take(() => send("unmute")) }, icon("again"), "Unmute") : h("button", { onclick: ask("mute") }, icon("pause"), "Mute"),
      !open_run && samples.length > 0 && actionButton("button", { onclick: start }, icon("runs"), "Start a run"),
    ];
  }

  /** @param {Why} why */
  function form({ muted, open_run }) {
    if (confirming === "queue" && muted) {
      return confirmation("button.primary", "Unmute and start", submitted(() => action.take(() => send("queue"))), ask(null),
        h("p", {}, `${muted.by} muted this incident${muted.note ? `: “${muted.note}”` : "."} Starting a run ends the mute${muted.note ? ", and drops that note" : ""}.`));
    }
    const mute = submitted(({ period, note }) => action.take(async () => {
      if ((await get(`/incidents/${id}`)).muted) throw new Refusal(-1, "someone has just muted it", "their mute stands. To replace it, unmute it first.");
      await send("mute", { for: period || null, note });
    }));
    return confirming === "mute" && !muted && confirmation("button.primary", "Mute it", mute, ask(null),
      h("p", {}, "It is still counted, and gets no new run.", open_run && " Its open run goes on."),
      h("label", {}, "For how long", h("select", { name: "period" }, PERIODS.map(([value, text]) => h("option", { value }, text)))),
      h("label", {}, "Note", h("textarea", { name: "note", rows: 2, placeholder: "Optional. Why, for whoever looks next." })));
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
        action.view(), form(why),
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
