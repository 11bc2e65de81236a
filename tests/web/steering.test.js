// What a person does in the console happens once, under their name, and as the page said.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Project } from "./project.js";
import { button, open, press, sees } from "./visitor.js";

/** @import { Locator, Page } from "playwright-core" */

const WORKFLOWS = {
  ask: 'title = "{{ inputs.title }}"\ninputs.title.default = "Ask"\nsteps.decide.uses = "approval"',
  both: 'steps.each = { uses = "approval", for_each = ["north", "south"], with.summary = "Deploy to {{ item }}?" }',
  parent: 'steps.child = { uses = "workflow", with.name = "ask" }',
  slow: 'steps.work.run = "sleep 600"\nsteps.tidy = { needs = ["work"], always = true, run = "sleep 600" }',
  note: 'on.signal = "failure"\nsteps.one.uses = "set"',
  "backup (old)": 'inputs.share.default = 1.0\ninputs.hosts.default = ["a"]\nsteps.one.uses = "set"',
  // It replaces the built-in one, so that a failure's run ends at once.
  repair: 'steps.one.uses = "set"',
};

const project = new Project();
project.write("mendloop.toml", "intake.threshold = 1000\n");
for (const [name, text] of Object.entries(WORKFLOWS)) project.write(`workflows/${name}.toml`, `${text}\n`);
await project.serve();
after(() => project.remove());

/** @param {string} reason @returns {Promise<string>} */
const incident = async (reason) => (await project.api("/signals", { reason })).incidents[0].id;
/** @param {Page} page */
const settled = (page) => page.locator("[aria-disabled]").first().waitFor({ state: "detached" });

/**
 * Two presses at one place, 200 ms apart by the page's own clock. The browser counts them as single clicks,
 * as it does taps. The second goes to the same kind of button, wherever that is by then.
 * @param {Page} page @param {Locator} target @param {string} again
 */
async function twice(page, target, again) {
  await target.waitFor();
  await settled(page);
  await target.evaluate(async (/** @type {HTMLElement} */ first, again) => {
    first.click();
    await new Promise((done) => setTimeout(done, 200));
    [...document.querySelectorAll("button")].find(({ textContent }) => textContent === again)?.click();
  }, again);
  await settled(page);
}

test("a double click approves one of two questions", async () => {
  const { id } = await project.run("both");
  await project.until(id, ({ waits }) => waits.length === 2);
  const page = await open(project, `/runs/${id}`);
  await twice(page, button(page, "Approve").first(), "Approve");
  await sees(page, "You approved each[0]");
  // On a slow machine the second click of a double click comes late, and the browser still counts it.
  await button(page, "Approve").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await settled(page);
  assert.deepEqual((await project.api(`/runs/${id}`)).waits.map((/** @type {any} */ wait) => wait.step), ["each[1]"]);
});

test("each question has its own buttons, which rest when another person's answer moves them", async () => {
  const { id } = await project.run("both");
  await project.until(id, ({ waits }) => waits.length === 2);
  const page = await open(project, `/runs/${id}`);
  await button(page.locator(".decision", { hasText: "Deploy to north?" }), "Approve").waitFor();
  const pressed = page.evaluate(() => new Promise((done) => new MutationObserver((_, observer) => {
    const left = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[value=approve]"));
    if (left.length === 1) done([observer.disconnect(), left[0].click()]);
  }).observe(document, { childList: true, subtree: true })));
  await project.api(`/runs/${id}/approve`, { step: "each[0]" });
  await pressed;
  await settled(page);
  assert.deepEqual((await project.api(`/runs/${id}`)).waits.map((/** @type {any} */ wait) => wait.step), ["each[1]"]);
});

test("a second tap on the place of a link does not approve on the page that it opened", async () => {
  const { id } = await project.run("ask", { title: "Tapped twice" });
  const page = await open(project, "/inbox");
  await page.getByRole("link", { name: "Tapped twice" }).evaluate(async (link) => {
    const [first, second] = [0, 1].map(() => new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1, clientX: 500, clientY: 300 }));
    link.dispatchEvent(first);
    while (!document.querySelector("[value=approve]")) await new Promise((done) => setTimeout(done, 20));
    document.querySelector("[value=approve]")?.dispatchEvent(second);
  });
  await settled(page);
  assert.equal((await project.api(`/runs/${id}`)).status, "waiting");
});

test("a late answer to Pause does not close the form that Cancel has opened", async () => {
  const { id } = await project.run("ask");
  const page = await open(project, `/runs/${id}`);
  const held = new Promise((done) => page.route("**/pause", done));
  await press(page, "Pause");
  await press(page, "Cancel");
  await (await held).continue();
  await press(page, "Cancel the run");
  await project.until(id, ({ ended }) => ended);
});

test("a mute that came while the form was open stands", async () => {
  const id = await incident("the cache is cold");
  const page = await open(project, `/incidents/${id}`);
  await press(page, "Mute");
  await page.route("**/api/incidents/*", async (route) => {
    await project.api(`/incidents/${id}/mute`, { note: "theirs" });
    await route.continue();
  }, { times: 1 });
  await button(page, "Mute it").dispatchEvent("click");
  await sees(page, "theirs");
  await settled(page);
  assert.equal((await project.api(`/incidents/${id}`)).muted.note, "theirs");
});

test("Workflows shows a run that has not ended, and an open workflow follows its file", async () => {
  project.write("workflows/fresh.toml", 'steps.before.uses = "approval"\n');
  const page = await open(project, "/workflows/fresh");
  await press(page, "Start");
  await sees(page, "Your decision");
  await page.goto(`${project.url}/#/workflows`);
  await sees(page.locator("tr", { hasText: "fresh" }), "Needs approval");
  assert.match(project.sh(`${process.env.MENDLOOP} workflows`), /fresh .*one waiting for/);
  await page.getByRole("link", { name: "fresh" }).click();
  await sees(page, "before");
  project.write("workflows/fresh.toml", 'steps.after.uses = "approval"\n');
  await sees(page.locator("[data-key=graph]"), "after");
});

test("a double click mutes an incident, or starts one run, and a run on a muted incident asks first", async () => {
  const id = await incident("the disk is full");
  const page = await open(project, `/incidents/${id}`);
  await twice(page, button(page, "Start a run"), "Start a run");
  const { runs } = await project.api(`/incidents/${id}`);
  assert.equal(runs.length, 1);
  await project.until(runs[0], ({ ended }) => ended);

  await page.reload();
  await press(page, "Mute");
  await page.getByLabel("Note").fill("their outage");
  await twice(page, button(page, "Mute it"), "Unmute");
  await press(page, "Start a run");
  await sees(page, /their outage.*ends the mute/);
  await press(page, "Leave it");
  const kept = await project.api(`/incidents/${id}`);
  assert.deepEqual([kept.muted.note, kept.runs.length], ["their outage", 1]);
  await press(page, "Start a run");
  await press(page, "Unmute and start");
  await button(page, "Mute").waitFor();
  assert.equal((await project.api(`/incidents/${id}`)).runs.length, 2);
});

test("the name shown is the name recorded, whoever signs in beside it, and a removed token is explained", async () => {
  const { id } = await project.run("ask");
  const page = await open(project, `/runs/${id}`, "phone", project.mendloop("token", "add", "finance", "--role", "approver").token);
  await sees(page.locator(".account"), "finance");
  const beside = await page.context().newPage();
  await beside.goto(project.mendloop("token", "link").link);
  await sees(beside.locator(".account"), "owner");
  await page.bringToFront();
  await sees(page, "You decide as finance");
  await press(page, "Reject");
  assert.deepEqual((await project.until(id, ({ ended }) => ended)).unmet, ["rejected by finance"]);

  project.mendloop("token", "remove", "finance");
  await page.evaluate(() => location.assign("#/runs"));
  await sees(page, "Your token was removed");
  assert.doesNotMatch(await page.locator("main").innerText(), /Authorization|Bearer/);
  await beside.reload();
  await sees(beside.locator(".account"), "owner");
});

test("a run that is cleaning up says so, and only a cancel that warns of it kills the clean-up", async () => {
  const { id } = await project.api("/runs", { workflow: "slow" });
  await project.until(id, ({ status }) => status === "running");
  const [page, stale] = [await open(project, `/runs/${id}`), await open(project, `/runs/${id}`)];
  await press(stale, "Cancel");
  await stale.route("**/api/**", (route) => (route.request().method() === "GET" ? route.abort() : route.continue()));
  await press(page, "Cancel");
  await sees(page, "Its clean-up still runs: tidy");
  await press(page, "Cancel the run");
  await sees(page.locator(".heading"), "Cancelling");
  await page.getByRole("link", { name: "tidy, running" }).waitFor();
  await press(stale, "Cancel the run");
  await button(stale, "Cancel the run").waitFor({ state: "detached" });
  const events = await project.api(`/runs/${id}/timeline`);
  assert.equal(events.filter((/** @type {any} */ { event }) => event === "cancelling").length, 1);
  assert.match(project.sh(`${process.env.MENDLOOP} runs --workflow slow`), /cancelling/);

  await page.goto(`${project.url}/#/runs?workflow=slow`);
  await page.locator("tr", { hasText: "Cancelling" }).getByRole("link").click();
  await press(page, "End the clean-up");
  await sees(page, /kills its clean-up.*tidy will not finish/);
  await press(page, "Kill the clean-up");
  await page.getByRole("link", { name: "tidy, cancelled" }).waitFor();
});

test("an action shows with no event to announce it, and its error goes when the server is back", async () => {
  const { id } = await project.run("ask");
  const page = await open(project, `/runs/${id}`);
  await button(page, "Pause").waitFor();
  await page.route("**/api/**", (route) => route.abort());
  await press(page, "Pause");
  await page.getByRole("alert").nth(1).waitFor();
  await page.unrouteAll();
  await page.getByRole("link", { name: "History" }).click();
  await page.getByRole("alert").first().waitFor({ state: "detached" });

  await page.route("**/api/events", (route) => route.abort());
  await page.clock.install();
  await page.reload();
  await button(page, "Pause").waitFor();
  // With its timers stopped, the page cannot be catching up by itself.
  await page.clock.pauseAt(Date.now() + 60_000);
  await button(page, "Pause").dispatchEvent("click");
  await button(page, "Resume").waitFor();
});

test("an oddly named workflow takes .5, marks a wrong field, and leads to its run when answers are lost", async () => {
  const page = await open(project, "/workflows");
  await page.getByRole("link", { name: "backup (old)" }).click();
  await page.getByLabel("share").fill(".5");
  await page.getByLabel("hosts").fill("north");
  await press(page, "Start");
  await sees(page, "has the type array");
  assert.deepEqual(await page.locator("[aria-invalid]").evaluateAll((all) => all.map((field) => field.getAttribute("name"))), ["hosts"]);

  await page.getByLabel("hosts").fill('["north"]');
  await page.route("**/api/runs", (route) => route.fetch().then(() => route.abort()));
  await press(page, "Start");
  await sees(page, "No answer came");
  await page.unrouteAll({ behavior: "wait" });
  await page.getByLabel("share").fill("2");
  await press(page, "Start");
  await page.waitForURL(/#\/runs\//);
  const runs = await project.api("/runs?search=backup");
  assert.deepEqual(runs.map((/** @type {any} */ { id }) => id), [page.url().split("/").pop()]);
  assert.deepEqual((await project.api(`/runs/${runs[0].id}`)).inputs, { share: 0.5, hosts: ["north"] });
});

test("a workflow that needs a signal offers no Start", async () => {
  const page = await open(project, "/workflows/task");
  await sees(page, "It needs a signal");
  assert.equal(await button(page, "Start").count(), 0);
  await page.goto(`${project.url}/#/workflows/docs-gap`);
  await button(page, "Start").waitFor();
});

test("a parent leads to the child that waits, and direction marks in a title are shown", async () => {
  const { id } = await project.run("parent");
  const page = await open(project, `/runs/${id}`);
  await page.locator(".notice", { hasText: "Needs approval" }).getByRole("link").click();
  await sees(page, "Your decision");
  await project.run("ask", { title: "pay \u202e0001" });
  await page.goto(`${project.url}/#/inbox`);
  await page.getByRole("link", { name: "pay [U+202E]0001" }).click();
  await page.getByRole("heading", { name: "pay [U+202E]0001" }).waitFor();
  assert.match(project.sh(`${process.env.MENDLOOP} runs`), /pay \[U\+202E\]0001/);
  assert.match(await page.title(), /pay \[U\+202E\]0001/);
});

test("one incident of 600 is found by its words, its id or its day, and Back brings the filters back", async () => {
  const signals = Array.from({ length: 600 }, (_, n) => ({
    reason: n === 417 ? "Ledger checksum mismatch" : "Queue stalled", fingerprint: `many-${n}`, release: "r9", time: `2026-03-${n === 99 ? "05" : "20"}T12:00:00Z`,
  }));
  await project.api("/signals", signals);
  const page = await open(project, "/incidents?search=r9");
  await sees(page, "600 incidents");
  await page.getByRole("link", { name: "Next page" }).click();
  await page.getByRole("link", { name: "First page" }).waitFor();
  assert.equal(await page.evaluate(() => scrollY), 0);

  const [{ id }] = project.mendloop("incidents", "--search", "ledger", "--limit", "1");
  for (const [words, total] of [["MISMATCH ledger", "1 incident"], ["stalled r9", "599 incidents"], [id.slice(0, 8), "1 incident"]]) {
    await page.getByLabel("Search incidents").fill(words);
    await page.keyboard.press("Enter");
    await page.getByText(total, { exact: true }).waitFor();
  }
  await sees(page, "Ledger checksum mismatch");
  await page.getByLabel("Search incidents").fill("queue");
  for (const day of ["From", "To"]) await page.getByLabel(day, { exact: true }).fill("2026-03-05");
  await press(page, "Search");
  await sees(page, "Queue stalled");
  await sees(page, /^1 incident$/);
  await page.getByLabel("Order").selectOption("recent");
  await page.waitForURL(/sort=recent/);

  for (let n = 0; n < 2; n++) await page.goBack();
  await sees(page, "Ledger checksum mismatch");
  const values = await page.locator("[data-filter]").evaluateAll((all) => all.map((field) => /** @type {HTMLInputElement} */ (field).value));
  assert.deepEqual(values, [id.slice(0, 8), "", "", ""]);
});

test("runs are found by their words, their id or their time, with a total", async () => {
  const first = await project.run("ask", { title: "Invoices for March" });
  await sleep(2);
  const second = await project.run("ask", { title: "Invoices for April" });
  const found = (/** @type {string[]} */ ...flags) => project.mendloop("runs", "--search", "invoices", ...flags).map((/** @type {any} */ { id }) => id);
  assert.deepEqual([found("--before", second.created), found("--since", second.created)], [[first.id], [second.id]]);

  const page = await open(project, "/runs?status=cancelled", "phone");
  const chosen = await page.locator(".choices [aria-current]").boundingBox();
  assert.ok(chosen && chosen.x + chosen.width <= 375, "the chosen status is on the screen");
  await page.getByRole("link", { name: "All", exact: true }).click();
  await page.locator(".choices [aria-current]", { hasText: "All" }).waitFor();
  for (const [words, total] of [["invoices", "2 runs"], [first.id.slice(0, 8), "1 run"]]) {
    await page.getByLabel("Search runs").fill(words);
    await page.keyboard.press("Enter");
    await page.getByText(total, { exact: true }).waitFor();
    await sees(page, "Invoices for March");
  }
  await page.getByLabel("To", { exact: true }).fill("2026-01-01");
  await press(page, "Search");
  await sees(page, "No run matches");
  await sees(page, /^0 runs$/);
});
