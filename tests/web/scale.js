// Times the console's pages on a store of 100 runs and on one of 100,000, turn and turn about.

import { launch } from "./browser.js";
import { Project } from "./project.js";

const SIZES = [100, Number(process.argv[2] ?? 100_000)];
const [ROUNDS, WAITING] = [7, 20];

/** An export of one finished run, copied under new ids. @param {number} size */
async function copies(size) {
  const seed = new Project();
  seed.write("note.toml", 'name = "note"\nsteps.one.uses = "set"\n');
  const { id } = seed.mendloop("run", "note.toml");
  seed.mendloop("export", "seed.jsonl");
  const lines = seed.sh("cat seed.jsonl").trim().split("\n").map((line) => JSON.parse(line));
  await seed.remove();
  const ids = Array.from({ length: size }, (_, n) => n.toString(16).padStart(12, "0"));
  const of = (/** @type {string} */ kind) => lines.flatMap((line) => line[kind] ?? []);
  const renamed = (/** @type {any} */ row, /** @type {string} */ other) =>
    ({ ...row, key: row.key.replace(id, other), bytes: btoa(atob(row.bytes).replace(id, other)) });
  const entries = ids.flatMap((run) => of("entry").map((entry) => ({ entry: { ...entry, run } })));
  const rows = of("row").flatMap((row) => ids.map((other) => ({ row: renamed(row, other) })));
  const end = { ...of("end")[0], runs: size, entries: entries.length, rows: rows.length };
  return [lines[0], ...entries, ...rows, ...lines.filter((line) => line.artifact), { end }].map((line) => `${JSON.stringify(line)}\n`).join("");
}

/** Some runs wait for a person, and the rest have succeeded. @param {number} size */
async function served(size) {
  const project = new Project();
  project.write("runs.jsonl", await copies(size - WAITING));
  project.mendloop("import", "runs.jsonl");
  project.write("workflows/ask.toml", 'name = "ask"\nsteps.one.uses = "approval"\n');
  await project.serve();
  for (let n = 0; n < WAITING; n++) await project.api("/runs", { workflow: "ask" });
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
