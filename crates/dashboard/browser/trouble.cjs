// Reads, on a phone, why runs have failed, limp or wait.

const { assert, browse, fits, isAccessible, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.setViewportSize({ width: 375, height: 700 });
  await page.goto(address);
  const reason = page.locator(".reason", { hasText: "the-file-whose-lack-is-the-cause" });
  assert.ok(
    await reason.evaluate((it) => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight),
  );
  await sees(page, ".run-row", /Ended.*≥ \$1\.25/);
  await sees(page, ".run-row:has(.badge.bad)", /Limping.*1 task stopped/);
  await fits(page);
  await isAccessible(page);
  await page.getByRole("link", { name: "and 2 more" }).click();
  await page.getByRole("treeitem", { name: "Ask 6" }).waitFor();
  await fits(page);
});
