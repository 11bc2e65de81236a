// `<step-log path size live>`: what one start of a step printed, followed while it runs.

import { Refusal, address, call } from "../api.js";
import { h, inOrder } from "../dom.js";
import { bytes, plain } from "./words.js";

/** The end of a log is what matters, and a page cannot hold a gigabyte. */
const SHOWN = 256 << 10;
const POLL_MS = 500;

class StepLog extends HTMLElement {
  static observedAttributes = ["size", "live"];
  #text = "";
  #offset = 0;
  #reading = false;
  #decoder = new TextDecoder();
  #pane = h("pre.raw.terminal", { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Output" });
  #note = h("span");

  connectedCallback() {
    const save = h("button.link", { onclick: () => this.#save().catch((error) => this.#fail(error)) }, "Download");
    this.replaceChildren(this.#pane, h("div.log-foot", {}, this.#note, save));
    this.#follow();
  }

  attributeChangedCallback() {
    if (this.isConnected) this.#follow();
  }

  async #follow() {
    if (this.#reading) return;
    this.#reading = true;
    let size = Number(this.getAttribute("size"));
    // One more read after the step has ended gets its last words.
    for (let more = true; more && this.isConnected; ) {
      const live = this.hasAttribute("live");
      try {
        if (!document.hidden || !live) size = await this.#read(size);
        more = live || this.#offset < size;
      } catch (error) {
        this.#fail(error);
        more = live || Refusal.of(error).isLost;
      }
      if (more) await new Promise((done) => setTimeout(done, POLL_MS));
    }
    this.#reading = false;
  }

  /** Reads on, and gives the log's size. @param {number} size */
  async #read(size) {
    if (size - this.#offset > SHOWN) [this.#offset, this.#text] = [size - SHOWN, ""];
    const response = await call(address(`${this.getAttribute("path")}`, { offset: this.#offset, limit: SHOWN }));
    const chunk = await response.arrayBuffer();
    this.#offset += chunk.byteLength;
    if (chunk.byteLength) {
      const pane = this.#pane;
      const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
      this.#text = (this.#text + this.#decoder.decode(chunk, { stream: true })).slice(-SHOWN);
      // A progress bar redraws its line, and only its last state is of interest.
      pane.textContent = inOrder(plain(this.#text)).replace(/\r(?=\n|$)/g, "").split("\n").map((line) => line.slice(line.lastIndexOf("\r") + 1)).join("\n");
      if (atEnd) pane.scrollTop = pane.scrollHeight;
    }
    size = Number(response.headers.get("x-total-count"));
    this.#note.textContent = size > SHOWN ? `The last ${bytes(SHOWN)} of ${bytes(size)}` : "";
    return size;
  }

  async #save() {
    const path = `${this.getAttribute("path")}`;
    const href = URL.createObjectURL(await (await call(path)).blob());
    h("a", { href, download: `${path.split(/\W+/).filter(Boolean).slice(1).join("-")}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#note.textContent = `Cannot read it: ${Refusal.of(error).message}`;
  }
}

customElements.define("step-log", StepLog);

/** @param {string} path @param {number} size @param {boolean} live */
export const log = (path, size, live) => h("step-log", { "data-key": path, path, size, live });
