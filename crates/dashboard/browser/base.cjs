// Watches a task wait for the sibling that mends a check which both fail as their base does.

const { browse, choose, openGate, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await choose(page, "Second");
  await sees(page, "#attempt .badge", "Waits for first to mend the base");
  await sees(page, ".tab", /Fails on the base too.*test -e mended/);
  openGate("mend");
  await sees(page, "#attempt .badge", "Landed");
  await page.getByText("Fails on the base too").waitFor({ state: "detached" });
});
