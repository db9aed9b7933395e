// Follows a run from its first line of output to its branch, without ever loading the page again.

const { act, assert, browse, isAccessible, openGate, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  page.on("load", () => assert.fail("the page was loaded again"));
  await page.getByRole("link", { name: "Greetings" }).click();
  assert.doesNotMatch(page.url(), /secret/);

  const row = page.getByRole("treeitem", { name: "Greet the world" });
  await row.filter({ hasText: "Building" }).click();
  await tab(page, "Log");
  await sees(page, ".terminal", "thinking");
  openGate("think");
  await sees(page, ".terminal", "still thinking");
  openGate("ask");

  await sees(page, ".callout", "Which language?");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await page.locator(".needy").getByRole("link", { name: "Which language?" }).click();
  await page.getByLabel("Your answer").fill("French");
  await page.getByRole("button", { name: "Answer" }).click();

  await sees(page, "[role=treeitem]", "Needs approval");
  await tab(page, "Changes");
  await page.getByRole("link", { name: "Show tasks" }).click();
  await sees(page, ".line.added", "bonjour");
  await act(page, "Reject", "Be more formal");

  await row.getByRole("img", { name: "2 attempts" }).waitFor();
  await tab(page, "Prompt");
  await sees(page, ".tab pre", "Be more formal");
  await isAccessible(page);
  openGate("fix");
  await sees(page, "[role=treeitem]", "Needs approval");
  await tab(page, "Changes");
  await sees(page, ".file", "untouched");
  await page.getByRole("link", { name: "Since attempt 1" }).click();
  await sees(page, ".line.removed", "bonjour");
  assert.deepEqual(await page.locator(".line.added .code").allInnerTexts(), ["salutations"]);
  await act(page, "Approve");

  await row.filter({ hasText: "Landed" }).waitFor();
  await sees(page, ".heading", "Completed");
  await sees(page, ".branch", "retake/");

  await page.getByRole("link", { name: "Attempt 1: Sent back by a person" }).click();
  await tab(page, "Overview");
  const shared = await page.context().newPage();
  await shared.goto(page.url());
  await sees(shared, ".word", /tester answered.*Which language\?.*French/);
  await sees(shared, ".word", /tester rejected.*Be more formal/);
  await shared.getByRole("link", { name: "Timeline" }).click();
  await shared.locator(".job.build").nth(2).waitFor();
});
