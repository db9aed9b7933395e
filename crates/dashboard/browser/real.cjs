// Reads the log of the real Claude Code, and the row of the subagent that it launched.

const { assert, browse, isAccessible, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await tab(page, "Subagents");
  await sees(page, ".subagent", /Survey the code.*tokens.*Completed/);
  await isAccessible(page);
  await tab(page, "Log");
  await sees(page, ".terminal .call", "> Bash echo hello from the shell");
  await sees(page, ".terminal .quiet", /^ {2}hello from the shell$/);
  assert.doesNotMatch(await page.innerText(".terminal"), /"type":/);
  await page.getByLabel("Find in the log").fill("> bash");
  await page.keyboard.press("Enter");
  await sees(page, ".matches a", "> Bash echo hello");
  await isAccessible(page);
  await page.getByRole("button", { name: "Raw" }).click();
  await sees(page, ".terminal", '"type":"assistant"');
});
