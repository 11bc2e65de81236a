// Reads a run's diffs. Each is asked for by its hash, so the page never shows one patch for another.

import { Refusal, address, call } from "../api.js";
import { parseDiff } from "./diff.js";
import { outputOf } from "./review.js";

/** @import { Diff } from "./diff.js" */
/** @import { Diffs } from "./review.js" */
/** @import { Run } from "../types.js" */

export class Changes {
  /** By their hashes, which never change. @type {Map<string, Diff>} */
  #known = new Map();

  /** @param {Run} run @returns {Promise<Diffs>} */
  async read(run) {
    const [verified, ready] = [outputOf(run, "verify"), outputOf(run, "triage")?.prepared];
    const [patch, prepared, culprit] = await Promise.all([
      this.#one(run, "patch", verified?.patch?.hash),
      // Once there is a commit to judge, what triage had ready is not it.
      this.#one(run, "prepared", verified ? undefined : (ready?.hash ?? ready)),
      this.#one(run, "culprit", outputOf(run, "evidence")?.bisection?.culprit?.commit),
    ]);
    return { patch, prepared, culprit, lacksPatch: verified ? !patch : !!ready && !prepared };
  }

  /** One that cannot be read is asked for again the next time. @param {Run} run @param {string} of @param {string | undefined} hash */
  async #one(run, of, hash) {
    if (!hash) return undefined;
    if (!this.#known.has(hash)) {
      const response = await call(address(`/runs/${run.id}/diff`, { of, hash })).catch((error) => (Refusal.of(error).status === 404 ? null : Promise.reject(error)));
      if (response) this.#known.set(hash, { files: parseDiff(await response.text()), cut: response.headers.get("x-truncated") === "true" });
    }
    return this.#known.get(hash);
  }
}
