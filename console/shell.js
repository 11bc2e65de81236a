// What is around every page, and what is there in place of one before signing in.

import { h, submitted } from "./dom.js";
import { icon } from "./parts/icons.js";
import { problem, prose } from "./parts/layout.js";
import { SECTIONS } from "./routes.js";

/** @import { Refusal } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Session } from "./types.js" */

const logo = () => h("img", { src: "/icon.svg", alt: "", width: 28, height: 28 });

/**
 * @param {{ session: Session, path: string, waiting: number, live: boolean, behind: boolean, signOut: () => void }} state
 * @param {Child} banner @param {Child} content
 */
export function frame({ session, path, waiting, live, behind, signOut }, banner, content) {
  const link = (/** @type {{ name: string, label: string }} */ { name, label }) =>
    h("a", { href: `#/${name}`, "aria-current": path.startsWith(`/${name}`) && "page" },
      icon(name), h("span", {}, label),
      name === "inbox" && waiting > 0 && h("span.count", {}, waiting));
  const skip = () => document.querySelector("main")?.focus();
  return h("div.frame", { "data-key": "frame" },
    h("header.side", {},
      h("button.skip", { onclick: skip }, "Skip to the content"),
      h("a.brand", { href: "#/inbox" }, logo(),
        h("span", {}, h("b", {}, "mendloop"), h("small", {}, session.project))),
      h("nav", { "aria-label": "Sections" }, SECTIONS.map(link)),
      h("div.account", {},
        h(`span.connection.${live ? "good" : "warn"}`, { role: "status" }, live ? "Live" : "Connecting"),
        h("span.who", {}, h("b", {}, session.name), h("small", {}, session.role)),
        h("button.quiet", { onclick: signOut, "aria-label": "Sign out", title: "Sign out" }, icon("leave")))),
    h("main", { tabindex: -1 }, banner, h("div.page", { "data-key": path, "aria-busy": behind && "true" }, content)));
}

/** @param {Refusal | null} error @param {(token: string) => void} enter */
export function signInForm(error, enter) {
  return h("main.sign-in", { "data-key": "sign-in" },
    h("form.card.stack", { onsubmit: submitted(({ token }) => enter(token.trim())) },
      h("div.brand", {}, logo(), h("h1", {}, "Sign in to mendloop")),
      error && problem(error),
      h("p.muted", {}, prose("Open the link that `mendloop serve` printed, or get a new one from `mendloop token link`. If you were given a token, paste it here.")),
      h("label", { "data-key": "token" }, "Token",
        h("input", { name: "token", type: "password", required: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" })),
      h("button.primary", {}, "Sign in")));
}
