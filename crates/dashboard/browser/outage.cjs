// Watches a run while its server is killed and started again.

const { browse, hold, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await sees(page, "[role=treeitem]", "Building");
  await hold("kill");
  await sees(page, "[role=status]", "The server does not answer");
  await sees(page, "[role=treeitem]", "Building");
  await hold("start");
  await sees(page, ".heading", "Completed");
  await page.getByText("The server does not answer").waitFor({ state: "detached" });
});
