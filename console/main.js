// Signs in, shows the page that the address names, and keeps it up to date.

import { Refusal, call, get, hasToken, keepToken, list, listen, post } from "./api.js";
import { h, update } from "./dom.js";
import { route } from "./routes.js";
import { frame, signInForm } from "./shell.js";
import { problem } from "./parts/layout.js";

/** @import { Context, Page, RunSummary, Session } from "./types.js" */

/** However busy the server is, a page is read again no more often than this. */
const QUIET_MS = 200;
/** Not every change is an event: a signal that only counts is none. */
const REREAD_MS = 15_000;
const RECONNECT_MS = 2000;

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const pause = (/** @type {number} */ ms) => new Promise((done) => setTimeout(done, ms));

/** @type {Session | null} */
let session = null;
/** @type {{ path: string, context: Context, page: Page, view: (() => Node) | null, error: Refusal | null, behind: boolean, refresh: () => void } | null} */
let open = null;
/** @type {Refusal | null} */
let signInError = null;
let waiting = 0;
let live = false;
let stream = new AbortController();

/** A step's output can be anything. One that a page cannot draw must not take the frame with it. @param {() => Node} view */
function attempt(view) {
  try {
    return view();
  } catch (error) {
    reportError(error);
    return problem(new Refusal(-1, `this page cannot be drawn: ${error}`, "the command line shows the same with `--json`"));
  }
}

function draw() {
  const next = h("div", { id: "app" });
  if (session && open) {
    const { view, error, path, page, behind } = open;
    const content = view ? attempt(view) : error ? problem(error) : h("p.loading", {}, "Loading…");
    const banner = view && error && problem(error);
    next.append(frame({ session, path, waiting, live, behind, signOut }, banner, content));
    document.title = `${waiting ? `(${waiting}) ` : ""}${page.title()} · mendloop`;
  } else {
    next.append(signInForm(signInError, (token) => enter(token)));
    document.title = "Sign in · mendloop";
  }
  update(root, next);
}

/**
 * Makes a read that can be asked for at any rate. Calls that come during one become one more, after
 * a pause that grows with the time that it took, so an open console never keeps a server busy.
 * @param {() => Promise<void>} read
 */
function paced(read) {
  let [reading, again] = [false, false];
  return async () => {
    again = true;
    if (reading) return;
    for (reading = true; again; reading = again) {
      const began = performance.now();
      again = false;
      await read();
      await pause(Math.min(REREAD_MS, Math.max(QUIET_MS, 3 * (performance.now() - began))));
    }
  };
}

/** Reads the page that has this context, unless it has been left. @param {Context} context */
async function read(context) {
  const mine = open;
  if (mine?.context !== context) return;
  const [first, query] = [!mine.view && !mine.error, context.query];
  try {
    [mine.view, mine.error] = [await mine.page.load(), null];
  } catch (error) {
    mine.error = Refusal.of(error);
    if (mine.error.status === 401 && mine === open) leave(mine.error);
  }
  mine.behind = query !== context.query;
  draw();
  if (first && mine === open) root.querySelector("main")?.focus({ preventScroll: true });
}

const recount = paced(async () => {
  const total = session ? await list("/inbox", { limit: 1 }).then((inbox) => inbox.total, () => waiting) : 0;
  if (total === waiting) return;
  waiting = total;
  draw();
});

/** @param {RunSummary} [changed] The run that is the reason, if one is. */
function refresh(changed) {
  if (!changed || (open?.page.follows?.(changed) ?? true)) open?.refresh();
  recount();
}

function navigate() {
  if (location.hash.startsWith("#ticket=")) return void enter();
  if (!session) return;
  const [path, search] = (location.hash.slice(1) || "/inbox").split(/\?(.*)/);
  const query = Object.fromEntries(new URLSearchParams(search));
  if (open?.path === path) {
    [open.context.query, open.behind] = [query, true];
  } else {
    /** @type {Context} */
    const context = { session, query, draw, reread: () => open?.context === context && open.refresh() };
    open = { path, context, page: route(path, context), view: null, error: null, behind: false, refresh: paced(() => read(context)) };
    scrollTo(0, 0);
  }
  draw();
  refresh();
}

/** A hidden tab lets go of its stream, because a browser allows a host only six connections. */
async function follow() {
  stream.abort();
  const { signal } = (stream = new AbortController());
  while (session && !document.hidden && !signal.aborted) {
    await listen(signal, (event, run) => {
      live = true;
      refresh(event === "run" ? run : undefined);
    }).catch(() => {});
    if (signal.aborted) return;
    live = false;
    refresh();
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
setInterval(() => document.hidden || refresh(), REREAD_MS);
setInterval(() => !document.hidden && open?.page.ticking?.() && draw(), 1000);
enter();
