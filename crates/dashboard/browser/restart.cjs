// Keeps a tab open while `retake ui` is killed and started again.

const fs = require("node:fs");
const { assert, browse, hold, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".needy .plea").click();
  await page.getByLabel("Your answer").fill("Half an ans");
  await hold("stop");
  await sees(page, ".outage", "Start it again and open the new address");
  await hold("start");
  await sees(page, ".locked", "This tab then goes on where it was");
  const other = await page.context().newPage();
  await other.goto(fs.readFileSync(`${process.env.SANDBOX}/address`, "utf8"));
  await sees(page, ".callout", "Which colour?");
  assert.equal(await page.getByLabel("Your answer").inputValue(), "Half an ans");
});
