// Calls the API. The token is kept for this origin alone: a cookie would go to every port of the host.

const TOKEN = "mendloop.token";

export class Refusal extends Error {
  /** @param {number} status @param {string} cause @param {string | null} hint */
  constructor(status, cause, hint) {
    super(cause);
    this.status = status;
    this.hint = hint;
  }

  /** Whether the server was out of reach, so that nobody knows what became of the request. */
  get isLost() {
    return [0, 502, 503, 504].includes(this.status);
  }

  /** @param {unknown} error */
  static of(error) {
    return error instanceof Refusal ? error : new Refusal(-1, `${error}`, null);
  }
}

/** A tab keeps the token that it signed in with, so that it acts as whom it shows, whoever signs in beside it. */
let token = localStorage.getItem(TOKEN);

export const hasToken = () => token !== null;

/** @param {string | null} next */
export function keepToken(next) {
  if (next !== null) localStorage.setItem(TOKEN, next);
  else if (localStorage.getItem(TOKEN) === token) localStorage.removeItem(TOKEN);
  token = next;
}

/** @param {() => void} leave Called when another tab signs out of this tab's session. */
export function onSignOut(leave) {
  addEventListener("storage", ({ key, oldValue, newValue }) => key === TOKEN && newValue === null && oldValue === token && leave());
}

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** A path with those parameters that have a value. @param {string} path @param {Query} [query] */
export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = `${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}`;
  return text ? `${path}?${text}` : path;
}

/** @returns {never} */
function unanswered() {
  throw new Refusal(0, "the server does not answer", "is `mendloop serve` running?");
}

/** @param {string} path @param {RequestInit} [options] */
export async function call(path, options = {}) {
  const headers = { ...options.headers, authorization: `Bearer ${token}` };
  const response = await fetch(`/api${path}`, { ...options, headers }).catch(unanswered);
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const cause = body.error ?? `the server answered ${response.status}`;
  // The API's own hint there is about a header, which is no help to a person.
  throw new Refusal(response.status, cause, response.status === 503 ? "it may yet take effect" : (body.hint ?? null));
}

/** @param {string} path @param {Query} [query] @returns {Promise<any>} */
export const get = async (path, query) => (await call(address(path, query))).json();

/** @param {string} path @param {object} [body] @param {string} [key] @returns {Promise<any>} */
export async function post(path, body = {}, key = undefined) {
  const headers = { "content-type": "application/json", ...(key && { "idempotency-key": key }) };
  return (await call(path, { method: "POST", headers, body: JSON.stringify(body) })).json().catch(unanswered);
}

/**
 * One page of a list.
 * @param {string} path @param {Query} [query]
 * @returns {Promise<import("./types.js").Listing<any>>}
 */
export async function list(path, query) {
  const response = await call(address(path, query));
  const next = response.headers.get("link")?.match(/after=([^>]*)>/)?.[1] ?? null;
  return { items: await response.json(), next, total: Number(response.headers.get("x-total-count")) };
}

/**
 * Follows pages until there are `wanted` items.
 * @param {string} path @param {Query} query @param {number} wanted
 * @returns {Promise<import("./types.js").Listing<any>>}
 */
export async function gather(path, query, wanted) {
  const found = await list(path, { ...query, limit: Math.min(wanted, 500) });
  while (found.next && found.items.length < wanted) {
    const limit = Math.min(wanted - found.items.length, 500);
    const more = await list(path, { ...query, after: found.next, limit });
    found.items.push(...more.items);
    found.next = more.next;
  }
  return found;
}

/**
 * Reads the event stream until it ends. `EventSource` cannot send a token.
 * @param {AbortSignal} signal @param {(event: string, data: any) => void} hear
 */
export async function listen(signal, hear) {
  const body = (await call("/events", { signal })).body;
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; (part = await reader?.read()) && !part.done; ) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop() ?? "";
    for (const text of events) {
      const [, event, data] = text.match(/^event: ?(.*)\ndata: ?([^]*)$/) ?? [];
      if (event) hear(event, JSON.parse(data));
    }
  }
}
