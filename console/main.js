// Signs in, shows the page that the address names, and keeps it up to date.

import { Refusal, call, get, hasToken, keepToken, list, listen, onSignOut, post } from "./api.js";
import { h, inOrder, update } from "./dom.js";
import { REREAD_MS, paced, pause } from "./pace.js";
import { route } from "./routes.js";
import { frame, signInForm } from "./shell.js";
import { SETTLE_MS } from "./parts/action.js";
import { matchAddress } from "./parts/filters.js";
import { problem } from "./parts/layout.js";

/** @import { Context, Page, RunSummary, Session } from "./types.js" */

const RECONNECT_MS = 2000;
const POLL_MS = 2000;
const SIGNED_OUT = "your token was removed, or your session has ended. Ask the project's owner for a new token or link.";

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const focusPage = () => root.querySelector("main")?.focus({ preventScroll: true });

/** @type {Session | null} */
let session = null;
/** @type {{ path: string, context: Context, page: Page, view: (() => Node) | null, error: Refusal | null, behind: boolean, asked: number, answered: number, refresh: () => void } | null} */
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
    document.title = `${waiting ? `(${waiting}) ` : ""}${inOrder(page.title())} · mendloop`;
  } else {
    next.append(signInForm(signInError, (token) => enter(token)));
    document.title = "Sign in · mendloop";
  }
  const focused = document.activeElement;
  update(root, next);
  // The keyboard's place must not go back to the top with a control that has gone.
  if (focused && !focused.isConnected) focusPage();
}

/** Reads the page that has this context, unless it has been left. @param {Context} context */
async function read(context) {
  const mine = open;
  if (mine?.context !== context) return;
  const [first, query, turn] = [!mine.view && !mine.error, context.query, ++mine.asked];
  const result = await mine.page.load().catch(Refusal.of);
  // A slow answer must not replace a newer one.
  if (turn < mine.answered) return;
  mine.answered = turn;
  if (!(result instanceof Refusal)) {
    if (mine.error?.isLost) context.comebacks++;
    [mine.view, mine.error] = [result, null];
  } else if (result.status === 401 && mine === open) {
    leave(new Refusal(401, "you have been signed out", SIGNED_OUT));
  } else mine.error = result;
  mine.behind = query !== context.query;
  draw();
  if (first && mine === open) focusPage();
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
    const isTurned = query.after !== open.context.query.after;
    [open.context.query, open.behind] = [query, true];
    if (isTurned) {
      scrollTo(0, 0);
      focusPage();
    }
  } else {
    const reread = async () => {
      recount();
      await read(context);
      return open?.context === context && !open.error;
    };
    /** @type {Context} */
    const context = { session, query, comebacks: 0, draw, reread };
    open = { path, context, page: route(path, context), view: null, error: null, behind: false, asked: 0, answered: 0, refresh: paced(() => read(context)) };
    scrollTo(0, 0);
  }
  draw();
  matchAddress(query);
  open.context.reread();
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
    const unknown = token ? new Refusal(401, "that token is not known", "check that you have all of it, or ask the project's owner for a new one.")
      : new Refusal(401, "you have been signed out", SIGNED_OUT);
    const ask = () => get("/session").catch((error) => Promise.reject(error.status === 401 ? unknown : error));
    [session, open, signInError] = [hasToken() ? await ask() : null, null, null];
  } catch (error) {
    leave(Refusal.of(error));
    if (signInError?.isLost && hasToken()) setTimeout(() => session || enter(), RECONNECT_MS);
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

// The first click of a double click may have put another button under the pointer. Taps are not counted for us.
let lastClick = { x: 0, y: 0, timeStamp: -Infinity, hash: "" };
root.addEventListener("click", (event) => {
  const { x, y, timeStamp } = event;
  const isOnNewPage = lastClick.hash !== location.hash && timeStamp - lastClick.timeStamp < SETTLE_MS && Math.hypot(x - lastClick.x, y - lastClick.y) < 10;
  const isSecond = event.detail > 1 || (event.detail === 1 && isOnNewPage);
  lastClick = { x, y, timeStamp, hash: location.hash };
  if (!isSecond || !(event.target instanceof Element) || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
onSignOut(() => leave(null));
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", follow);
setInterval(() => document.hidden || refresh(), REREAD_MS);
setInterval(() => !document.hidden && open?.page.polls && open.refresh(), POLL_MS);
setInterval(() => !document.hidden && open?.page.ticking?.() && draw(), 1000);
enter();
