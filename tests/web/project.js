// A project in a temporary folder, with its server. `MENDLOOP` names the binary.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const MENDLOOP = `${process.env.MENDLOOP}`;

export class Project {
  home = mkdtempSync(join(tmpdir(), "mendloop-web-"));
  root = join(this.home, "shop");
  env = { PATH: `${process.env.PATH}`, HOME: this.home, GIT_CONFIG_NOSYSTEM: "1" };
  url = "";
  link = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #server;

  constructor() {
    this.write("../.gitconfig", "[user]\nname = maintainer\nemail = maintainer@localhost\n");
    mkdirSync(this.root, { recursive: true });
    this.sh("git init -q -b main");
    process.on("exit", () => this.#server?.kill());
  }

  /** @param {string} path @param {string} text */
  write(path, text) {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), text);
  }

  /** @param {string} program @param {string[]} args @param {number[]} codes */
  #run(program, args, codes) {
    const ran = spawnSync(program, args, { cwd: this.root, env: this.env, encoding: "utf8" });
    if (!codes.includes(ran.status ?? -1)) throw new Error(`${args.join(" ")}\n${ran.stdout}\n${ran.stderr}`);
    return ran.stdout;
  }

  /** @param {string} script */
  sh = (script) => this.#run("sh", ["-ec", script], [0]);

  /** @param {string[]} args @returns {any} */
  mendloop = (...args) => JSON.parse(this.#run(MENDLOOP, ["--json", ...args], [0, 1, 3]));

  /** @param {string} message */
  commit = (message) => this.sh(`git add -A && git commit -qm '${message}'`);

  async serve(listen = "127.0.0.1:0") {
    const server = spawn(MENDLOOP, ["serve", "--listen", listen, "--grace", "1s"], { cwd: this.root, env: this.env, stdio: ["ignore", "ignore", "pipe"] });
    this.#server = server;
    let said = "";
    this.link = await new Promise((found, failed) => {
      server.on("exit", () => failed(new Error(said)));
      server.stderr.on("data", (chunk) => {
        const link = (said = (said + chunk).slice(-4000)).match(/(http\S+#ticket=\w+)\n/);
        if (link) found(link[1]);
      });
    });
    this.url = new URL(this.link).origin;
  }

  /** The owner's. */
  get token() {
    return readFileSync(join(this.root, ".mendloop/token"), "utf8").trim();
  }

  /** Asks for a run until it is as wanted. @param {string} id @param {(run: any) => unknown} isWanted @returns {Promise<any>} */
  async until(id, isWanted) {
    for (const deadline = Date.now() + 120_000; ; await sleep(50)) {
      const run = await this.api(`/runs/${id}`);
      if (isWanted(run)) return run;
      if (Date.now() > deadline) throw new Error(`run ${id} stays as it is: ${JSON.stringify(run, null, 1)}`);
    }
  }

  /** Starts a run, and waits until it has ended or waits. @param {string} workflow @param {object} [inputs] */
  async run(workflow, inputs) {
    const { id } = await this.api("/runs", { workflow, inputs });
    return this.until(id, ({ ended, status }) => ended || status === "waiting");
  }

  /** As the owner. With a body it is a POST. @param {string} path @param {unknown} [body] @returns {Promise<any>} */
  async api(path, body) {
    const headers = { authorization: `Bearer ${this.token}` };
    const response = await fetch(`${this.url}/api${path}`, { headers, ...(body !== undefined && { method: "POST", body: JSON.stringify(body) }) });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json();
  }

  async stop() {
    if (this.#server?.kill()) await once(this.#server, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.home, { recursive: true, force: true });
  }
}
