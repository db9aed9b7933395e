// Reads a change's warnings, all as text, before approving it and after it has landed.

const { assert, browse, choose, isAccessible, sees, SHOWN, tab } = require("./browser.cjs");

browse(async (page, address) => {
  const warns = async (place) => {
    await sees(page, `${place} .warning code`, `.github/workflows/${SHOWN}`);
    await sees(page, `${place} .warning`, "and 3 more");
    await sees(page, `${place} .warning .prose`, `untidy ${SHOWN}`);
    assert.equal(await page.locator(`${place} .warning`).count(), 2);
    assert.equal(await page.locator("main img, main script").count(), 0);
  };
  const row = (title) => page.locator(`[role=treeitem]:has(.title:text-is("${title}"))`);
  await page.goto(address);
  await page.locator(".run-row").first().click();

  await choose(page, "Risky");
  await tab(page, "Changes");
  await page.getByRole("link", { name: "Show tasks" }).click();
  await sees(page, ".callout h3", "Before you decide: 2 warnings");
  await warns(".callout");
  await page.locator("#attempt").getByRole("button", { name: "Approve" }).click();
  await warns("dialog");
  await isAccessible(page);
  await page.getByRole("dialog").getByRole("button", { name: "Approve" }).click();

  await row("Risky").filter({ hasText: "Landed, 2 warnings" }).locator(".icon-warning").waitFor();
  await row("Plain").locator(".icon-done").waitFor();
  await tab(page, "Overview");
  await warns(".tab");

  // Whoever approves the whole run sees what has landed in it.
  await row("Everything").filter({ hasText: "Needs approval" }).waitFor();
  await choose(page, "Everything");
  await warns(".callout");
  await page.locator("#attempt").getByRole("button", { name: "Approve" }).click();
  await warns("dialog");
  await page.getByRole("dialog").getByRole("button", { name: "Approve" }).click();
  await sees(page, ".heading", "Completed");

  await choose(page, "Plain");
  await sees(page, ".tab", "Asked for");
  assert.equal(await page.locator(".warning").count(), 0);
  await page.locator(".heading").getByRole("link", { name: "2 warnings" }).click();
  await sees(page, "#attempt h2", "Everything");
  await warns(".tab");
  await page.locator(".warning").getByRole("link", { name: "Risky" }).first().click();
  await sees(page, "#attempt h2", "Risky");
});
