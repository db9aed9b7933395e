// Leaves an answer and some guidance half written, comes back to them, and sees who hears what.

const { assert, browse, choose, confirm, isAccessible, openGate, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".needy .plea").click();
  const [answer, dialog] = [page.getByLabel("Your answer"), page.getByRole("dialog")];
  const tell = () => page.locator("#attempt").getByRole("button", { name: "Tell" }).click();
  await answer.fill("Blue, I th");
  await isAccessible(page);

  await choose(page, "Late");
  await tell();
  await dialog.getByLabel("Guidance").fill("Too la");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });

  await choose(page, "Everything");
  await tell();
  await sees(page, "dialog", "It waits for its subtasks");
  assert.equal(await dialog.getByLabel("Guidance").inputValue(), "");
  assert.equal(await dialog.getByRole("checkbox").count(), 0);
  await page.keyboard.press("Escape");

  await choose(page, "Late");
  await tell();
  assert.equal(await dialog.getByLabel("Guidance").inputValue(), "Too la");
  await confirm(page);
  openGate("late");
  await sees(page, "#attempt .badge", "Completed");
  await sees(page, ".word", /tester said.*Too la.*No agent has heard this/);

  await choose(page, "Stopped");
  await tell();
  await dialog.getByLabel("Guidance").fill("Now");
  await dialog.getByLabel("Interrupt it now").check();
  await confirm(page);
  await sees(page, ".word", /tester interrupted it.*Now.*A builder has heard this/);
  openGate("stopped");

  await choose(page, "Asks");
  assert.equal(await answer.inputValue(), "Blue, I th");
  await page.reload();
  assert.equal(await answer.inputValue(), "Blue, I th");
  await answer.press("Control+Enter");
  await sees(page, ".heading", "Completed");
});
