// Reads a roll-up's change, which only one of the schedulers can give.

const { browse, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await tab(page, "Changes");
  await sees(page, ".line.added", "merged");
});
