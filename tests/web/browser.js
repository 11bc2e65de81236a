// Chromium, which `MENDLOOP_TEST_CHROMIUM` names, and the addresses of the sample project's pages.

import { chromium } from "playwright-core";

/** @import { shop } from "./shop.js" */

export const launch = () => chromium.launch({ executablePath: process.env.MENDLOOP_TEST_CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });

/** @type {Record<string, import("playwright-core").BrowserContextOptions>} */
export const LOOKS = {
  light: { viewport: { width: 1360, height: 880 }, colorScheme: "light" },
  dark: { viewport: { width: 1360, height: 880 }, colorScheme: "dark" },
  phone: { viewport: { width: 375, height: 780 }, colorScheme: "light", isMobile: true, hasTouch: true },
};

/** Every page, with a text that shows that it has loaded. @param {Awaited<ReturnType<typeof shop>>} sample @returns {Promise<Record<string, [string, string]>>} */
export async function pages({ project, runs }) {
  const [incident] = await project.api("/incidents");
  return {
    inbox: ["/inbox", "Round the discount once"],
    approval: [`/runs/${runs.approval}`, "Your decision"],
    review: [`/runs/${runs.review}`, "Raise the standard rate"],
    merged: [`/runs/${runs.merged}`, "Refuse orders that exceed"],
    pull: [`/runs/${runs.merged}?tab=pull`, "For the reviewer"],
    steps: [`/runs/${runs.failed}`, "Download"],
    question: [`/runs/${runs.report}`, "Publish 1284 orders"],
    history: [`/runs/${runs.report}?tab=history`, "Events"],
    runs: ["/runs", "Every run of every workflow"],
    incidents: ["/incidents", "KeyError"],
    incident: [`/incidents/${incident.id}`, "Why it has no run"],
    workflows: ["/workflows", "nightly-report"],
    workflow: ["/workflows/nightly-report", "Next ticks"],
    memory: ["/memory", "off-by-one"],
    funnel: ["/funnel", "Still holds"],
  };
}
