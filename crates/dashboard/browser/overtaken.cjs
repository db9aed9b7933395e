// Begins to answer, approve and reject. Each time a colleague is first, and the task asks something else.

const { act, assert, browse, sees } = require("./browser.cjs");

const REFUSAL = "no longer waits for what you saw";

browse(async (page, address) => {
  const colleague = await page.context().newPage();
  for (const each of [page, colleague]) {
    await each.goto(address);
    await each.locator(".run-row").first().click();
  }
  const question = (on, text) => on.locator(".callout", { hasText: text });
  const answer = async (on, asked, text) => {
    await question(on, asked).getByLabel("Your answer").fill(text);
    await question(on, asked).getByRole("button", { name: "Answer" }).click();
  };

  const first = question(page, "Question 1?");
  await first.getByLabel("Your answer").fill("Too late");
  await answer(colleague, "Question 1?", "In time");
  assert.equal(await question(page, "Question 2?").getByLabel("Your answer").inputValue(), "");
  await first.getByText("The agent no longer asks").waitFor();
  assert.equal(await first.getByLabel("Your answer").inputValue(), "Too late");
  await first.getByRole("button", { name: "Answer" }).click();
  await sees(page, ".callout [role=alert]", REFUSAL);
  await first.getByRole("button", { name: "Discard" }).click();
  await first.waitFor({ state: "detached" });
  await answer(page, "Question 2?", "Second answer");

  for (const [name, turn] of [
    ["Approve", 3],
    ["Reject", 4],
  ]) {
    for (const each of [page, colleague]) await sees(each, ".callout", `List ${turn}`);
    await page.locator("#attempt").getByRole("button", { name }).click();
    const dialog = page.getByRole("dialog");
    if (name === "Reject") await dialog.locator("textarea").fill("Too late");
    await act(colleague, "Reject", "Another list");
    await sees(page, ".callout", `List ${turn + 1}`);
    await dialog.getByRole("button", { name }).click();
    await sees(page, "dialog [role=alert]", REFUSAL);
    await dialog.getByRole("button", { name: "Back" }).click();
    await dialog.waitFor({ state: "detached" });
  }
  await act(page, "Approve");
  await sees(page, ".heading", "Completed");
});
