// Skips one failed task with what needs it, another without, and a roll-up in which work has landed.

const { act, assert, browse, choose, offers, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await sees(page, ".heading button", "Retry run");
  await choose(page, "Everything");
  await offers(page, "Tell", "Retry");

  await choose(page, "Broken");
  await offers(page, "Land anyway", "Tell", "Retry", "Skip");
  await act(page, "Skip", "Not tonight");
  await sees(page, "[role=treeitem]", /Broken.*Skipped/);
  await sees(page, "[role=treeitem]", /Dependent.*Skipped/);
  await sees(page, ".word", /tester skipped.*Not tonight/);
  assert.equal(await page.locator("#attempt .actions button").count(), 0);

  await sees(page, "[role=treeitem]", /Inner.*Landed/);
  await choose(page, "Group");
  await act(page, "Skip");
  await sees(page, "[role=treeitem]", /Inner.*Skipped with its parent/);

  await choose(page, "Optional");
  await page.locator("#attempt").getByRole("button", { name: "Skip" }).click();
  await page.getByLabel("Keep the tasks that need it").check();
  await page.getByRole("dialog").getByRole("button", { name: "Skip" }).click();
  await sees(page, "[role=treeitem]", /Kept.*Landed/);
  await sees(page, ".heading", "Completed");
  await sees(page, ".figure", /Skipped6/);
  assert.equal(await page.locator(".heading button").count(), 0);

  await page.getByRole("button", { name: "Unfinished" }).click();
  await sees(page, ".empty", "No task matches");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await sees(page, ".run-row", "6 skipped");
});
