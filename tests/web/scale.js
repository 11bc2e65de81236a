// Times the console's pages on a store of 100 runs and on one of 100,000, turn and turn about.

import { launch } from "./browser.js";
import { Project } from "./shop.js";

const SIZES = [100, Number(process.argv[2] ?? 100_000)];
const [ROUNDS, CLIENTS, WAITING] = [7, 32, 20];

/** The oldest runs wait for a person, and the rest have succeeded. @param {number} size */
async function served(size) {
  const project = new Project();
  project.write("workflows/note.toml", 'name = "note"\nsteps.one.uses = "set"\n');
  project.write("workflows/ask.toml", 'name = "ask"\nsteps.one.uses = "approval"\n');
  await project.serve();
  let started = 0;
  await Promise.all(Array.from({ length: CLIENTS }, async () => {
    while (started < size) await project.api("/runs", { workflow: started++ < WAITING ? "ask" : "note" });
  }));
  while ((await project.api("/runs?status=pending&limit=1")).length) await new Promise((done) => setTimeout(done, 1000));
  return project;
}

const projects = [await served(SIZES[0]), await served(SIZES[1])];
const browser = await launch();
const tabs = await Promise.all(projects.map(async (project) => {
  const page = await browser.newPage();
  await page.goto(project.link);
  await page.getByText("Live", { exact: true }).waitFor();
  return page;
}));

/** Runs in the page: the time from an address to its rows. @param {string} path @returns {Promise<number>} */
const timeTo = (path) => new Promise((done) => {
  const began = performance.now();
  location.hash = path;
  const look = () => (document.querySelector("tbody a, .question-row, .empty") && !document.querySelector(".search") ? done(performance.now() - began) : setTimeout(look));
  look();
});

console.log(["page", ...SIZES, "ratio"].join("\t"));
for (const path of ["/inbox", "/runs", "/runs?status=waiting", "/runs?status=failed"]) {
  /** @type {number[][]} */
  const times = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [n, page] of tabs.entries()) {
      await page.getByRole("link", { name: "Memory" }).click();
      await page.getByRole("search").waitFor();
      times[n].push(await page.evaluate(timeTo, path));
    }
  }
  const [few, many] = times.map((all) => all.sort((one, other) => one - other)[ROUNDS >> 1]);
  console.log([path, `${few.toFixed(0)} ms`, `${many.toFixed(0)} ms`, (many / few).toFixed(1)].join("\t"));
}
await browser.close();
await Promise.all(projects.map((project) => project.remove()));
