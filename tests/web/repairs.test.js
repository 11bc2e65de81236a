// A repair's page never misleads the person who decides on it.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Project } from "./project.js";
import { unmended } from "./shop.js";
import { button, open, press, sees } from "./visitor.js";

/** @import { Page } from "playwright-core" */

const project = unmended('mode = "off"\n');
await project.serve();
after(() => project.remove());

/** Each word makes another failure of the same test. @param {string} bug @param {string} word */
const repair = (bug, word, yes = true) => project.run("repair", { command: `sh tests/${bug}.sh ${word}`, yes, bisect: false });
/** @param {any} run @param {string} name */
const step = (run, name) => run.steps.find((/** @type {any} */ step) => step.name === name);
/** @param {Page} page @param {string} name */
const card = (page, name) => page.locator("section").filter({ has: page.getByRole("heading", { name, exact: true }) });

test("a patch that comes to the page of a rejected repair is a new question, and Details says who decided what", async () => {
  const { id } = await repair("tax", "held");
  await project.api(`/runs/${id}/reject`, { note: "keep the test" });
  await project.until(id, ({ ended }) => ended);
  const page = await open(project, `/runs/${id}`);
  await sees(page.locator(".heading"), "Rejected");
  await sees(card(page, "Details"), "the proposal, by policy: --yes");
  await sees(card(page, "Details"), "Rejectedthe patch, by maintainer: keep the test");

  const counted = await project.api("/stats");
  assert.deepEqual([counted.approved, counted.verified, counted.outcomes.repair], [1, 0, { rejected: 1 }]);
  await page.getByRole("link", { name: "Steps", exact: true }).click();
  await press(page, "Retry from here");
  await sees(page, "The same work is judged again");
  assert.equal(await page.getByLabel("Guidance").count(), 0);
  await press(page, "Leave it");
  await page.getByRole("link", { name: "Review" }).click();

  await project.api(`/runs/${id}/retry`, { note: "hint-again" });
  await sees(page, "This is a new question");
  assert.deepEqual((await project.api("/stats")).outcomes.repair, { unfinished: 1 });
  await sees(card(page, "Patch"), "# hint-again");
  assert.equal(await button(page, "Approve").count(), 0);
  await press(page, "I have read it");
  await page.getByLabel("Note").fill("the rate did change");
  await press(page, "Approve");
  await sees(card(page, "Details"), "Approvedthe patch, by maintainer: the rate did change");
  await sees(card(page, "Details"), /keep the test.*in an earlier round/);

  const closed = step(await project.until(id, (run) => run.waiting_for === "merge"), "pull_request").output;
  project.sh(`git branch -D ${closed.branch}`);
  project.mendloop("resume", id);
  await sees(page, "It ended as closed");
  await project.api(`/runs/${id}/retry`, { note: "hint-other" });
  await sees(card(page, "Patch"), "# hint-other");
});

test("a patch that is voided between the page's reads cannot be approved until it is on screen", async () => {
  const { id } = await repair("tax", "raced");
  const page = await open(project, "/memory");
  /** @type {Promise<unknown> | undefined} */
  let retried;
  await page.route("**/diff?*", async (route) => {
    await (retried ??= project.api(`/runs/${id}/retry`, { from: "verify" }));
    // However quickly it is verified again, the patch that the page asks for is not the run's.
    await route.continue({ url: `${route.request().url()}0` });
  });
  await page.goto(`${project.url}/#/runs/${id}`);
  await press(page, "I have read it");
  await sees(page, "The patch is not on this page");
  assert.deepEqual([await button(page, "Approve").count(), await card(page, "Patch").count()], [0, 0]);
  await page.unrouteAll({ behavior: "wait" });
  await button(page, "Approve").waitFor();
  assert.deepEqual(await card(page, "Patch").locator(".path").allTextContents(), ["shop/tax.sh", "tests/tax.sh"]);
});

test("guidance after a rejection brings a new proposal, from the command line too", async () => {
  const { id } = await repair("invoice", "guided", false);
  const page = await open(project, `/runs/${id}`);
  await press(page, "Reject");
  await press(page, "Retry");
  await sees(page, "the work is done afresh from triage");
  await page.getByLabel("Guidance for the agent").fill("hint-page");
  await press(page, "Run again");
  await sees(card(page, "Proposal"), "hint-page: Round the discount");
  await sees(page, "This is a new question");

  project.mendloop("reject", id);
  await project.until(id, ({ ended }) => ended);
  project.mendloop("retry", id, "--note", "hint-shell");
  assert.match(step(await project.until(id, (run) => run.needs_person), "proposal").output.summary, /^hint-shell: /);
});

test("the inbox has what stopped short and marks a draft, whose page says what a cancel leaves", async () => {
  const [unsure, draft] = await Promise.all([repair("stock", "unsure"), repair("stock", "draft")]);
  const { number, branch } = step(await project.until(draft.id, (run) => run.waiting_for === "merge"), "pull_request").output;
  const page = await open(project, "/inbox");
  await sees(card(page, "Stopped short").locator("tr", { hasText: unsure.id }), "Needs triage");
  const row = card(page, "Pull requests to merge").locator("tr", { hasText: draft.id });
  await sees(row, "Draft");
  assert.doesNotMatch(await card(page, "Pull requests to merge").innerText(), /proven/i);
  assert.match(project.sh(`${process.env.MENDLOOP} inbox`), new RegExp(`Drafts, whose evidence is weaker: \\d[^]*${unsure.id}`));

  await row.getByRole("link").click();
  await page.getByRole("heading", { name: `#${number} Allow an order for the last items in stock` }).waitFor();
  for (const text of ["Weaker evidence.", "An order for all of the stock leaves 0.", `git merge ${branch}`, '"$2" -le "$1"']) await sees(page, text);
  await press(page, "Cancel");
  await sees(page, `Pull request #${number} stays open`);
  assert.match(project.sh(`${process.env.MENDLOOP} cancel ${draft.id} 2>&1`), new RegExp(`Pull request #${number} stays open`));
  await sees(page.locator(".heading"), "Cancelled");
  assert.equal(await button(page, "Cancel the run").count(), 0);
  await sees(page.locator(".card-head"), "Open");
});

test("runs are listed and filtered by their outcomes", async () => {
  const [unproven, rejected] = await Promise.all([repair("stock", "idle"), repair("invoice", "refused", false)]);
  await project.api(`/runs/${rejected.id}/reject`, {});
  for (const { id } of [unproven, rejected]) await project.until(id, ({ ended }) => ended);
  const page = await open(project, "/runs");
  for (const [{ id }, outcome, status] of [[unproven, "unproven", "Succeeded"], [rejected, "rejected", "Cancelled"]]) {
    const row = page.locator("tr", { hasText: id });
    await page.getByLabel("Outcome").selectOption(outcome);
    await page.locator("td .badge", { hasNotText: outcome }).first().waitFor({ state: "detached" });
    await sees(row.locator(".badge"), outcome);
    await page.getByRole("link", { name: status }).click();
    await row.waitFor({ state: "detached" });
  }
  assert.deepEqual(project.mendloop("runs", "--outcome", "unproven").map((/** @type {any} */ run) => run.id), [unproven.id]);
  assert.equal((await project.api(`/runs/${unproven.id}`)).guided_from, "action");
});

test("a repair that fails at intake has not passed it", async (t) => {
  const fresh = new Project();
  t.after(() => fresh.remove());
  fresh.write("mendloop.toml", 'repo.base = "no-such-branch"\n');
  fresh.commit("Start");
  await fresh.serve();
  assert.equal(step(await fresh.run("repair", { command: "false" }), "intake").status, "failed");
  const page = await open(fresh, "/funnel");
  await sees(page, "Runs started1100%");
  await sees(page, "Passed intake00%");
  const { runs, admitted } = fresh.mendloop("stats");
  assert.deepEqual([runs, admitted], [1, 0]);
});
