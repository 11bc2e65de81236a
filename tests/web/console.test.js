// The console's main paths, in Chromium, against the real server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import axe from "axe-core";
import { LOOKS, pages } from "./browser.js";
import { Project } from "./project.js";
import { shop } from "./shop.js";
import { browser, open, press, sees, tabTo, visit } from "./visitor.js";

const sample = await shop();
const { project, runs } = sample;

after(() => project.remove());

for (const look of Object.keys(LOOKS)) {
  test(`every page loads, fits its screen and passes axe: ${look}`, async () => {
    const page = await open(project, "/inbox", look);
    await page.evaluate(axe.source);
    /** @type {string[]} */
    const wrong = [];
    for (const [name, [path, text]] of Object.entries(await pages(sample))) {
      await page.goto(`${project.url}/#${path}`);
      await sees(page, text);
      await page.locator(".page[aria-busy]").waitFor({ state: "detached" });
      const width = await page.evaluate(() => document.documentElement.scrollWidth);
      if (width !== LOOKS[look].viewport?.width) wrong.push(`${name} is ${width} wide`);
      // Dark differs from light in colour alone.
      const runOnly = look === "dark" ? ["color-contrast"] : ["wcag2a", "wcag2aa"];
      /** @type {axe.Result[]} */
      const found = await page.evaluate(`axe.run(${JSON.stringify({ runOnly, preload: false, resultTypes: ["violations"] })}).then((result) => result.violations)`);
      wrong.push(...found.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}: ${id}: ${html}`)));
    }
    assert.deepEqual(wrong, []);
  });
}

test("the printed link signs in once, and signing out ends the session", async () => {
  const page = await visit(project.link);
  await sees(page, "Round the discount once");
  assert.ok(!page.url().includes("ticket"));
  await page.reload();
  await sees(page, "Round the discount once");
  await sees(await visit(project.link), "This link has been used");
  const token = await page.evaluate(() => localStorage.getItem("mendloop.token"));
  await press(page, "Sign out");
  await sees(page, "Sign in to mendloop");
  assert.equal((await fetch(`${project.url}/api/runs`, { headers: { authorization: `Bearer ${token}` } })).status, 401);
});

test("a patch that changes its judge is marked, and an approver rejects it under their name", async () => {
  const page = await visit(`${project.url}/#/runs/${runs.review}`, "phone");
  await page.getByLabel("Token").fill(project.mendloop("token", "add", "finance", "--role", "approver").token);
  await press(page, "Sign in");
  await sees(page, "Your decision");
  assert.deepEqual(await page.locator(".file.protected .path").allTextContents(), ["tests/tax.sh"]);
  assert.equal(await page.getByRole("button", { name: "Cancel" }).count(), 0);
  await page.getByLabel("Note").fill("the rate is wrong");
  await press(page, "Reject");
  await sees(page, "It ended as rejected");
  const { review } = (await project.api(`/runs/${runs.review}`)).steps.find((/** @type {any} */ step) => step.name === "verify").output;
  assert.deepEqual([review.by, review.note], ["finance", "the rate is wrong"]);
});

test("a repair is read and approved by keyboard, and the page follows it to its pull request", async () => {
  const page = await open(project, "/inbox");
  await sees(page, "Round the discount once");
  await tabTo(page, `a[href*="${runs.approval}"]`);
  await page.keyboard.press("Enter");
  for (const text of ["FAIL invoice: expected 1798", "Apply the discount to each line", "a fraction of a cent", "echo $sum", "Gates", "Cost"]) {
    await sees(page, text);
  }
  const commits = await page.getByRole("list", { name: "The commits that were tried" }).getByRole("listitem").allTextContents();
  assert.match(commits.join("\n"), /^\w{10}Apply the discount to each line by maintainerthe first that fails\n\w{10}Raise the standard rate of taxpasses$/m);
  await tabTo(page, ".page .skip", 1);
  await page.keyboard.press("Enter");
  await page.keyboard.type("checked the sums");
  await tabTo(page, "[value=approve]", 1);
  await page.keyboard.press("Enter");
  await sees(page, "Waiting for merge");
  assert.equal(await page.locator(":focus").textContent(), "You approved approval, as maintainer.");
  await sees(page, "fails on the base and passes on this commit");
  await sees(page, "checked the sums");
});

test("a stale page cannot approve a changed question, and a live one says that it changed", async () => {
  project.write("../question", "Delete one file?");
  const { id } = project.mendloop("run", "ask", "--input", "text=Tidy");
  const [stale, live] = [await open(project, `/runs/${id}`), await open(project, `/runs/${id}`)];
  await Promise.all([sees(stale, "Delete one file?"), sees(live, "Delete one file?")]);
  await stale.route("**/api/**", (route) => (route.request().method() === "GET" ? route.abort() : route.continue()));
  project.write("../question", "Delete every file?");
  await project.api(`/runs/${id}/retry`, { from: "read" });

  await sees(live, "This is a new question");
  assert.equal(await live.getByRole("button", { name: "Approve" }).count(), 0);
  await press(stale, "Approve");
  await sees(stale, "has changed since it was shown");
  assert.equal((await project.api(`/runs/${id}`)).needs_person, true);
  await press(live, "I have read it");
  await press(live, "Approve");
  await live.locator(".heading").getByText("Succeeded").waitFor();
});

test("a note that is being typed survives the page's updates and a change of tab", async () => {
  const page = await open(project, `/runs/${runs.report}`);
  await page.getByLabel("Note").fill("half a th");
  await project.api(`/runs/${runs.report}/pause`, {});
  await page.getByRole("button", { name: "Resume" }).waitFor();
  await page.keyboard.type("ought");
  assert.equal(await page.getByLabel("Note").inputValue(), "half a thought");
  await page.getByRole("link", { name: "History" }).click();
  await sees(page, "Events");
  await page.getByRole("link", { name: "Review" }).click();
  assert.equal(await page.getByLabel("Note").inputValue(), "half a thought");
});

test("markup in inputs, output and signals stays text", async () => {
  const text = '<img src=x onerror="document.title=1"><b>bold</b>';
  const page = await open(project, "/workflows/ask");
  await page.getByLabel("text").fill(text);
  await press(page, "Start");
  await page.getByRole("heading", { name: text }).waitFor();
  await page.getByRole("link", { name: /^read, succeeded/ }).click();
  await page.getByRole("log").getByText(text).waitFor();
  const { incidents: [{ id }] } = await project.api("/signals", { reason: text, detail: text });
  for (const [path, loaded] of [["/inbox", "cannot go on"], [`/incidents/${id}`, "Latest sample"]]) {
    await page.goto(`${project.url}/#${path}`);
    await sees(page, loaded);
    await sees(page, text);
    assert.equal(await page.locator("main img").count(), 0);
  }
});

test("output streams, and a run can be paused, resumed and cancelled", async () => {
  const page = await open(project, "/workflows/reindex");
  await press(page, "Start");
  await page.getByRole("log").getByText("Indexing products.").waitFor();
  project.write("../more", "");
  await page.getByRole("log").getByText("Indexing reviews.").waitFor();
  for (const button of ["Pause", "Resume", "Cancel", "Cancel the run"]) await press(page, button);
  await page.getByRole("link", { name: "build, cancelled" }).waitFor();
});

test("each attempt's and each item's output is there, and a step can be retried", async () => {
  const page = await open(project, `/runs/${runs.failed}`);
  await page.getByRole("link", { name: "Start 1" }).click();
  await page.getByRole("log").getByText("connection refused").waitFor();
  await page.getByRole("link", { name: "fetch, succeeded" }).click();
  for (const text of ["Fetched north.", "Fetched south."]) await sees(page.locator(".step"), text);
  await page.getByRole("link", { name: "fetch[1]", exact: true }).click();
  await page.getByRole("log").getByText("Fetched south.").waitFor();
  await page.getByRole("link", { name: "load, failed" }).click();
  await page.getByRole("heading", { name: "load" }).waitFor();
  project.write("../prices", "");
  await press(page, "Retry from here");
  await press(page, "Run again");
  await page.getByRole("link", { name: "announce, succeeded" }).waitFor();
});

test("memory is searched, and an incident is muted for a day, with a note", async () => {
  const page = await open(project, "/memory");
  for (const [query, answer] of [["zebra", "No lesson matches"], ["stock comparison", "off-by-one"]]) {
    await page.getByLabel("Search memory").fill(query);
    await page.keyboard.press("Enter");
    await sees(page, answer);
  }
  await page.getByRole("link", { name: "Incidents" }).click();
  await page.getByRole("link", { name: /payment gateway/ }).click();
  await press(page, "Mute");
  await page.getByLabel("For how long").selectOption("A day");
  await page.getByLabel("Note").fill("their outage");
  await press(page, "Mute it");
  await sees(page, /Muted by maintainer, ending in (23h|1d)\. It is still counted\. their outage/);
});

test("a diff shows renames, odd names and characters that hide text", async () => {
  const page = await open(project, "/inbox");
  const diff = [
    'diff --git "a/caf\\303\\251 b/x" "b/caf\\303\\251 b/x"', "--- a/x", "+++ b/x", "@@ -7,2 +7,2 @@", "--- not a header", "+if admin\u202e {", " same",
    "diff --git a/old b/new name", "similarity index 100%", "rename from old", "rename to new name", "",
  ].join("\n");
  const shown = await page.evaluate(`import("/parts/diff.js").then(({ parseDiff, diffView }) => {
    const view = diffView({ files: parseDiff(${JSON.stringify(diff)}), cut: false }, new Map([["old", "Protected"]]), () => {});
    return [".path", ".removed", ".added", ".protected .path"].map((part) => [...view.querySelectorAll(part)].map((node) => node.textContent));
  })`);
  assert.deepEqual(shown, [["café b/x", "old → new name"], ["7−-- not a header"], ["7+if adminU+202E {"], ["old → new name"]]);
});

test("another site can neither call the API nor frame the console", async () => {
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(`<iframe src="${project.url}"></iframe>`));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (site.address()).port}`).finally(() => site.close());
  const { token } = project.mendloop("token", "add", "elsewhere", "--role", "owner");
  const read = (/** @type {string[]} */ [url, token]) =>
    fetch(`${url}/api/runs`, { headers: { authorization: `Bearer ${token}` } }).then(() => "read", () => "refused");
  assert.equal(await page.evaluate(read, [project.url, token]), "refused");
  assert.ok(!page.frames()[1].url().startsWith(project.url));
});

test("empty pages say what to do, runs come in pages, and a restart is survived", async (t) => {
  const fresh = new Project();
  t.after(() => fresh.remove());
  await fresh.serve();
  const page = await open(fresh, "/inbox");
  for (const [name, advice] of [["Inbox", "mendloop fix"], ["Incidents", "mendloop ingest"], ["Memory", "mendloop fix"], ["Funnel", "mendloop ingest"], ["Runs", "mendloop run"]]) {
    await page.getByRole("link", { name, exact: true }).click();
    await page.getByRole("heading", { name, exact: true }).waitFor();
    await page.locator(".empty").getByText(advice).waitFor();
  }
  await fresh.stop();
  await sees(page, "The server does not answer");
  fresh.write("workflows/note.toml", 'name = "note"\ntitle = "Note {{ inputs.n }}."\ninputs.n = {}\nsteps.one.uses = "set"\n');
  await fresh.serve(new URL(fresh.url).host);
  for (let n = 0; n < 55; n++) await fresh.api("/runs", { workflow: "note", inputs: { n: `${n}` } });
  await sees(page, "Note 54.");
  assert.equal(await page.locator("tbody tr").count(), 50);
  await page.getByRole("link", { name: "Next page" }).click();
  await sees(page, "Note 0.");
  await sees(page, "55 runs");
  assert.equal(await page.locator("tbody tr").count(), 5);
});

test("a job's page shows its results, skipped ticks and broken file, and pauses and backfills it", async (t) => {
  const fresh = new Project();
  t.after(() => fresh.remove());
  const job = 'inputs.size = { default = "s", choices = ["s", "m"] }\nsteps.a.run = "sleep 1.5"\n';
  fresh.write("workflows/job.toml", `on.every = "1s"\n${job}`);
  fresh.write("workflows/daily.toml", 'on.cron = "@daily"\nsteps.a.uses = "set"\n');
  await fresh.serve();
  const page = await open(fresh, "/workflows/job");
  for (const text of ["an earlier run was still going", "usually"]) await sees(page, text);
  await page.getByLabel("size").selectOption("m");
  fresh.write("workflows/job.toml", `on.evry = "1s"\n${job}`);
  await sees(page, "Its file is broken");
  await sees(page, "evry");
  await press(page, "Pause");
  await page.getByRole("button", { name: "Resume" }).waitFor();
  await page.goto(`${fresh.url}/#/workflows`);
  await sees(page.locator("tr", { hasText: "job" }), /its file is broken · \d+ skipped tick/);
  await sees(page.locator("tr", { hasText: "@daily" }), /^(Mon|Tue|Wed|Thu|Fri|Sat|Sun), /);
  await page.getByRole("link", { name: "daily" }).click();
  await page.getByRole("heading", { name: "daily" }).waitFor();
  await page.getByLabel("From", { exact: true }).fill("2026-03-01T12:00");
  await page.getByLabel("Up to").fill("2026-03-04T12:00");
  await press(page, "Run those ticks");
  await sees(page, "3 ticks had no run");
  await page.locator(".chart a").nth(2).waitFor();
});
