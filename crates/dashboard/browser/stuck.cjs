// Frees a run that is stuck on proposed subtasks and on a failed check, and sees a rate limit.

const { act, browse, isAccessible, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await sees(page, ".notice", /Rate limit.*claude/);
  await page.getByRole("link", { name: "Executors" }).click();
  await sees(page, ".notice", /Jobs for default\/claude.* go on in (59m|1h)/);
  await page.goBack();
  await page.locator(".needy").getByRole("link", { name: "Divide" }).click();
  await sees(page, "[role=treeitem]", /Limited.*Rate limit: .* left/);
  await sees(page, ".callout", "Do the part");
  await sees(page, ".tab.overview", /Proposed subtasks.*Do the part.*test -e divided/s);
  await sees(page, ".tab.overview .facts", /budget 7 jobs.*needs your approval to land/);
  await isAccessible(page);
  await act(page, "Approve");
  await sees(page, "[role=treeitem]", /Do the part.*Needs approval/);

  await page.locator(".stuck").getByRole("link", { name: "Unlucky" }).click();
  await sees(page, ".callout", "max_attempts (1) is spent");
  await sees(page, ".finding", "three tests failed");
  await act(page, "Land anyway");
  await sees(page, "[role=treeitem]", /Unlucky.*Completed/);
});
