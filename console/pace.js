// Keeps an open console from keeping a server busy.

/** However busy the server is, nothing is read again more often than this. */
const QUIET_MS = 200;
/** Not every change is an event: a signal that only counts is none. */
export const REREAD_MS = 15_000;

/** @param {number} ms */
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));

/**
 * Makes a read that can be asked for at any rate. Calls that come during one become one more, after
 * a pause that grows with the time that it took.
 * @param {() => Promise<void>} read
 */
export function paced(read) {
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
