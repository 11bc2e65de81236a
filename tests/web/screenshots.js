// Saves a picture of every page, in light, in dark and on a phone, to the folder that it is given.
// It takes the console's files from the source tree, so a change to them needs no build.

import { fileURLToPath } from "node:url";
import { LOOKS, launch, pages } from "./browser.js";
import { shop } from "./shop.js";

const [sample, browser] = [await shop(), await launch()];
try {
  for (const [look, options] of Object.entries(LOOKS)) {
    const page = await browser.newPage(options);
    await page.route(/\.(js|css)$/, (route) => {
      const path = fileURLToPath(new URL(`../../console${new URL(route.request().url()).pathname}`, import.meta.url));
      return route.fulfill({ path });
    });
    await page.goto(sample.project.url);
    await page.getByLabel("Token").waitFor();
    await page.screenshot({ path: `${process.argv[2]}/sign-in-${look}.png` });
    await page.goto(sample.project.mendloop("token", "link").link);
    await page.getByText("Live", { exact: true }).waitFor();
    for (const [name, [path, text]] of Object.entries(await pages(sample))) {
      await page.goto(`${sample.project.url}/#${path}`);
      await page.getByText(text).first().waitFor();
      await page.screenshot({ path: `${process.argv[2]}/${name}-${look}.png`, fullPage: true });
    }
    await page.close();
  }
} finally {
  await browser.close();
  await sample.project.remove();
}
