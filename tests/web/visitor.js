// What the browser tests share. Importing it starts Chromium, and makes any fault in a page fail its test.

import assert from "node:assert/strict";
import { after, afterEach } from "node:test";
import { LOOKS, launch } from "./browser.js";

/** @import { Locator, Page } from "playwright-core" */
/** @import { Project } from "./project.js" */

export const browser = await launch();
/** Errors in scripts, breaches of the policy, and requests to other hosts. @type {string[]} */
const faults = [];

after(() => browser.close());
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});

/** @param {string} url */
export async function visit(url, look = "light") {
  const context = await browser.newContext(LOOKS[look]);
  context.setDefaultTimeout(60_000);
  context.on("weberror", (error) => faults.push(`${error.error()}`));
  context.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** @param {Page | Locator} within @param {string | RegExp} text */
export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();
/** @param {Page | Locator} within @param {string} name */
export const button = (within, name) => within.getByRole("button", { name, exact: true });
/** @param {Page | Locator} within @param {string} name */
export const press = (within, name) => button(within, name).click();

/** Opens a page with a token, by default the owner's. @param {Project} project @param {string} path */
export async function open(project, path, look = "light", token = project.token) {
  const page = await visit(`${project.url}/icon.svg`, look);
  await page.evaluate((token) => localStorage.setItem("mendloop.token", token), token);
  await page.goto(`${project.url}/#${path}`);
  await page.getByText("Live", { exact: true }).waitFor();
  return page;
}

/** @param {Page} page @param {string} selector */
export async function tabTo(page, selector, most = 80) {
  for (let presses = 0; !(await page.evaluate((wanted) => document.activeElement?.matches(wanted), selector)); presses++) {
    assert.ok(presses < most, `${most} Tabs do not reach ${selector}`);
    await page.keyboard.press("Tab");
  }
}
