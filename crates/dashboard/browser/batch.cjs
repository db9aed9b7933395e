// Lets four siblings finish so that the last two land in one job, and looks at the one that is taken along.

const { browse, choose, offers, openGate, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  const finish = (key, state) => {
    openGate(key);
    return sees(page, "[role=treeitem]", `Task ${key}${state}`);
  };
  await finish("a", "Landed");
  await finish("b", "Landing");
  await finish("c", "Waits to land");
  await finish("d", "Waits to land");
  openGate("single");

  await sees(page, "[role=treeitem]:has(.icon-running)", "Task dLanding with c");
  await choose(page, "Task d");
  await page.locator(".job-row", { hasText: "Land: 2 tasks together" }).click();
  await sees(page, ".terminal", "checking c and d");
  await page.getByRole("link", { name: "Timeline" }).click();
  await page.getByRole("treeitem", { name: "Task d" }).locator(".job.land").waitFor();
  await page.getByRole("link", { name: "Tree" }).click();

  // No event concerns this task when its parent moves on, yet it can no longer be rejected.
  await choose(page, "Task a");
  await tab(page, "Overview");
  await offers(page, "Reject");
  openGate("batch");
  await sees(page, ".heading", "Completed");
  await page.locator("#attempt .actions button").waitFor({ state: "detached" });
});
