// Opens a pull request for a run that has completed, and sees a round on it and its merge.

const { assert, browse, confirm, hold, isAccessible, more, sees } = require("./browser.cjs");

browse(async (page, address, forge) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  const dialog = await more(page, "Open a pull request");
  await dialog.getByLabel("As a draft").check();
  await confirm(page);
  await sees(page, ".pull", /^Pull request #\d+Open/);
  assert.ok((await page.locator(".pull a").getAttribute("href")).startsWith(forge));

  await hold("review");
  await sees(page, ".pull", /1 round, the last for a review by ann/);
  await isAccessible(page);
  await hold("merge");
  await more(page, "Sync with the forge");
  await confirm(page);
  await sees(page, ".pull", "Merged");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await sees(page, ".run-row", /#\d+ merged/);
});
