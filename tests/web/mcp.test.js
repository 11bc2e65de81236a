// `mendloop mcp`, through the official TypeScript client.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Project } from "./project.js";

const project = new Project();
project.write("mendloop.toml", '[redact]\nenv = ["DB_PASSWORD"]\n');
project.write("total.sh", "echo 5\n");
project.write("tests/total.sh", '[ "$(sh total.sh)" = 5 ] || { echo "the total is wrong"; exit 1; }\n');
project.write("workflows/loud.toml", 'name = "loud"\nsteps.count.run = "seq 100000"\n');
project.commit("Start");
project.write("total.sh", "echo 6\n");
project.commit("Tidy the total");
const repair = project.mendloop("fix", "--", "sh", "tests/total.sh").id;

const client = new Client({ name: "test", version: "1" });
const env = { ...project.env, DB_PASSWORD: "correct-horse-battery" };
await client.connect(new StdioClientTransport({ command: `${process.env.MENDLOOP}`, args: ["mcp", project.root], cwd: project.home, env }));
after(() => client.close().then(() => project.remove()));

/** @param {string} name @param {Record<string, unknown>} [given] @returns {Promise<any>} */
async function call(name, given = {}) {
  const result = await client.callTool({ name, arguments: given });
  if (result.isError) throw new Error(JSON.stringify(result.content));
  return result.structuredContent;
}

test("only reporting changes anything, and nothing approves", async () => {
  const { tools } = await client.listTools();
  assert.equal(client.getServerVersion()?.name, "mendloop");
  assert.deepEqual(tools.filter((tool) => !tool.annotations?.readOnlyHint).map((tool) => tool.name), ["report_signal"]);
  assert.deepEqual(tools.filter((tool) => !tool.description), []);
  await assert.rejects(call("approve", { id: repair }));
  assert.equal((await call("show_run", { id: repair.slice(0, 6) })).waiting_for, "approval");
});

test("a report becomes an incident without its secret, and counts once by its id", async () => {
  const report = { id: "one", reason: "cannot log in with correct-horse-battery", tool_name: "psql" };
  const { incidents: [{ id }] } = await call("report_signal", report);
  assert.equal((await call("report_signal", report)).repeated, 1);
  const incident = await call("show_incident", { id });
  assert.deepEqual([incident.count, incident.samples[0].tool_name], [1, "psql"]);
  assert.doesNotMatch(JSON.stringify(incident), /horse/);
  assert.ok((await call("list_incidents", { status: "observed" })).incidents.some((/** @type {any} */ listed) => listed.id === id));
  assert.ok(project.mendloop("incidents").some((/** @type {any} */ listed) => listed.id === id));
});

test("what the command line does meanwhile shows in runs, logs and memory", async () => {
  const loud = project.mendloop("run", "loud").id;
  assert.deepEqual((await call("list_runs", { status: "succeeded", limit: 1 })).runs.map((/** @type {any} */ run) => run.id), [loud]);
  const log = await call("read_log", { run: loud, step: "count" });
  assert.ok(log.text.endsWith("99999\n100000\n") && log.bytes_left_out > 500_000);
  project.mendloop("reject", repair, "--note", "six is right");
  assert.equal((await call("search_memory", { query: "total" })).lessons[0].outcome, "rejected");
});

test("bad input is an error that says why", async () => {
  await assert.rejects(call("report_signal", { reason: " " }), /reason/);
  await assert.rejects(call("report_signal", { reason: "x", attempt: "first" }), /whole number/);
  await assert.rejects(call("show_run", { id: "zzz" }), /there is no run/);
  await assert.rejects(call("list_runs", { status: "sleepy" }), /sleepy/);
  await assert.rejects(call("read_log", { run: repair, step: "triag" }), /did you mean `triage`/);
});
