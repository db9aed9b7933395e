// Prints how long it takes from opening a link, with nothing cached, until each of some things is
// painted. The arguments are the dashboard's address, the link, and a JSON object of selectors by name.

const { browse } = require("./browser.cjs");

const TRIES = 7;

/** Runs in the page, before its own scripts. */
function watch(selectors) {
  const painted = (selector) =>
    new Promise((resolve) => {
      const look = () =>
        requestAnimationFrame(document.querySelector(selector) ? () => resolve(performance.now()) : look);
      look();
    });
  globalThis.times = Promise.all(selectors.map(painted));
}

browse(async (page, address, link, json) => {
  const selectors = JSON.parse(json);
  await page.goto(address);
  await page.locator(".run-row").first().waitFor();
  await page.addInitScript(watch, Object.values(selectors));
  const tries = [];
  while (tries.length < TRIES) {
    await page.goto("about:blank");
    await page.goto(new URL(link, address).href);
    tries.push(await page.evaluate(() => globalThis.times));
  }
  const median = (index) => Math.round(tries.map((times) => times[index]).sort((a, b) => a - b)[TRIES >> 1]);
  const medians = Object.fromEntries(Object.keys(selectors).map((name, index) => [name, median(index)]));
  console.log(JSON.stringify({ ...medians, elements: await page.locator("*").count() }));
});
