// Signs in, shows the page that the address names, and keeps it up to date.

import { Refusal, call, get, hasToken, keepToken, list, listen, post } from "./api.js";
import { h, update } from "./dom.js";
import { route } from "./routes.js";
import { frame, signInForm } from "./shell.js";
import { problem } from "./parts/layout.js";

/** @import { Context, Page, Session } from "./types.js" */

/** However busy the server is, a page is read again no more often than this. */
const QUIET_MS = 400;
/** Not every change is an event: a signal that only counts is none. */
const REREAD_MS = 15_000;
const RECONNECT_MS = 2000;

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const pause = (/** @type {number} */ ms) => new Promise((done) => setTimeout(done, ms));

/** @type {Session | null} */
let session = null;
/** @type {{ path: string, context: Context, page: Page, view: (() => Node) | null, error: Refusal | null, reading: boolean, stale: boolean } | null} */
let open = null;
/** @type {Refusal | null} */
let signInError = null;
let waiting = 0;
let live = false;
let stream = new AbortController();

function draw() {
  const next = h("div", { id: "app" });
  if (session && open) {
    const { view, error, path, page } = open;
    const content = view?.() ?? (error ? problem(error) : h("p.loading", {}, "Loading…"));
    const banner = view && error && problem(error);
    next.append(frame({ session, path, waiting, live, signOut }, banner, content));
    document.title = `${waiting ? `(${waiting}) ` : ""}${page.title()} · mendloop`;
  } else {
    next.append(signInForm(signInError, (token) => enter(token)));
    document.title = "Sign in · mendloop";
  }
  update(root, next);
}

/** Reads the open page's data. Calls that come meanwhile become one more read. */
async function reread() {
  const mine = open;
  if (!mine) return;
  mine.stale = true;
  if (mine.reading) return;
  mine.reading = true;
  while (mine.stale && mine === open) {
    mine.stale = false;
    const first = !mine.view;
    try {
      const [view, inbox] = await Promise.all([mine.page.load(), list("/inbox", { limit: 1 })]);
      [mine.view, mine.error, waiting] = [view, null, inbox.total];
    } catch (error) {
      mine.error = Refusal.of(error);
      if (mine.error.status === 401) leave(mine.error);
    }
    draw();
    if (first && mine === open) root.querySelector("main")?.focus({ preventScroll: true });
    if (mine.stale) await pause(QUIET_MS);
  }
  mine.reading = false;
}

function navigate() {
  if (location.hash.startsWith("#ticket=")) return void enter();
  if (!session) return;
  const [path, search] = (location.hash.slice(1) || "/inbox").split(/\?(.*)/);
  const query = Object.fromEntries(new URLSearchParams(search));
  if (open?.path === path) {
    open.context.query = query;
  } else {
    const context = { session, query, draw, reread };
    const page = route(path, context);
    open = { path, context, page, view: null, error: null, reading: false, stale: false };
    scrollTo(0, 0);
  }
  draw();
  reread();
}

/** A hidden tab lets go of its stream, because a browser allows a host only six connections. */
async function follow() {
  stream.abort();
  const { signal } = (stream = new AbortController());
  while (session && !document.hidden && !signal.aborted) {
    await listen(signal, (event, run) => {
      live = true;
      if (event === "ready" || (open?.page.follows?.(run) ?? true)) reread();
    }).catch(() => {});
    if (signal.aborted) return;
    live = false;
    reread();
    await pause(RECONNECT_MS);
  }
}

/** Signs in with a token that was typed, the link's ticket, or the token from last time. @param {string} [token] */
async function enter(token) {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket) history.replaceState(null, "", "/#/inbox");
  try {
    if (token) keepToken(token);
    if (ticket) {
      // A spent link is no matter to someone who is still signed in.
      await post("/session", { ticket }).then(
        (given) => keepToken(given.token),
        (error) => (hasToken() ? null : Promise.reject(error)),
      );
    }
    [session, open] = [hasToken() ? await get("/session") : null, null];
  } catch (error) {
    leave(Refusal.of(error));
  }
  if (!session) return draw();
  navigate();
  follow();
}

/** @param {Refusal | null} why */
function leave(why) {
  if (!why || why.status === 401 || why.status === 403) keepToken(null);
  [session, open, signInError, waiting] = [null, null, why, 0];
  stream.abort();
  draw();
}

async function signOut() {
  await call("/session", { method: "DELETE" }).catch(() => {});
  leave(null);
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", follow);
setInterval(() => document.hidden || reread(), REREAD_MS);
setInterval(() => !document.hidden && open?.page.ticking?.() && draw(), 1000);
enter();
