// Frees tasks whose jobs and tokens are spent, and one whose reviewer crashed, and reads the record of that.

const { act, assert, browse, choose, confirm, isAccessible, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  const dialog = page.getByRole("dialog");
  const isRefused = async (label) =>
    assert.equal(await dialog.getByLabel(label).evaluate((input) => input.checkValidity()), false);

  await choose(page, "Busy");
  await page.locator("#attempt").getByRole("button", { name: "Retry" }).click();
  await sees(page, "dialog", "Its budget is spent, at 1 job");
  await isRefused("Jobs");
  await dialog.getByLabel("Jobs").fill("1");
  await isRefused("Jobs");
  await dialog.getByLabel("Jobs").fill("5");
  const agents = await dialog.locator("option").allInnerTexts();
  assert.deepEqual(agents.slice(0, 6), ["Keep builder", "crasher", "spare", "stand-in", "claude", "codex"]);
  await dialog.getByLabel("Agent").selectOption("spare");
  await isAccessible(page);
  await confirm(page);
  await sees(page, "[role=treeitem]", /Busy.*Landed/);
  await sees(page, ".word", /tester retried.*with a budget of 5 jobs.*with the agent spare/);
  assert.equal(await page.locator(".word").count(), 1);

  await choose(page, "Unread");
  await act(page, "Land anyway");
  await sees(page, ".word", "tester overrode the checks and the review of");

  await page.getByRole("button", { name: "Retry run" }).click();
  await sees(page, "dialog", "Its budget is spent, at 900 tokens");
  await isRefused("Tokens");
  await dialog.getByLabel("Tokens").fill("5000");
  await confirm(page);
  await sees(page, ".heading", "Completed");
  await choose(page, "Everything");
  await sees(page, ".word", /tester retried.*with a budget of 5000 tokens/);
});
