// Sees that a patch, an output and a prompt have not arrived in full, and then that the patch has.

const { assert, browse, hold, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await tab(page, "Log");
  await sees(page, ".tab .notice", "This output is incomplete");
  await tab(page, "Prompt");
  await sees(page, ".tab [role=alert]", "prompt is incomplete");

  await tab(page, "Changes");
  await sees(
    page,
    ".tab .notice",
    /This change is incomplete.*its last 8 bytes.*cannot see a git repository/,
  );
  await sees(page, ".line.added", "first");
  assert.deepEqual(await page.locator(".line.added .code").allInnerTexts(), ["first"]);
  await hold("arrive");
  await sees(page, ".line.added", "second");
  assert.equal(await page.locator(".tab .notice").count(), 0);
});
