// Allows a change to a protected path, which is then checked like any other.

const { browse, offers, openGate, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await offers(page, "Allow protected changes", "Land anyway", "Tell", "Retry");
  await sees(page, ".callout .warning code", /^guarded$/);

  await page.getByRole("button", { name: "Allow protected changes" }).click();
  await sees(page, "dialog", "It must still pass its checks");
  await sees(page, "dialog .warning code", /^guarded$/);
  await page.getByRole("dialog").getByRole("button", { name: "Allow protected changes" }).click();
  await sees(page, "[role=treeitem]", "Checking");
  openGate("check");
  await sees(page, "[role=treeitem]", "Landed, 1 warning");
});
