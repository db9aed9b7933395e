// Tells, cancels and retries a task on a phone, and looks at its subagents and its executor.

const { act, browse, fits, isAccessible, openGate, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.setViewportSize({ width: 375, height: 700 });
  await page.goto(new URL("/", address).href);
  await sees(page, "h1", "This page needs its secret");
  await isAccessible(page);
  await page.goto(address);
  await page.getByRole("link", { name: "Executors" }).click();
  await sees(page, ".executor", "1 of 8 slots");
  await isAccessible(page);
  await fits(page);
  await page.getByRole("link", { name: "Runs" }).click();
  await page.getByRole("link", { name: "Failed" }).click();
  await sees(page, ".empty", "No run matches");
  await page.getByRole("link", { name: "Running" }).click();
  await fits(page);
  await page.locator(".run-row").click();

  await tab(page, "Subagents");
  await sees(page, ".subagent", /Survey the code.*Running/);
  await tab(page, "Log");
  await sees(page, ".terminal .call", "> Read notes.md");
  await fits(page);
  await act(page, "Tell", "Mind the gap");
  await act(page, "Cancel");
  await sees(page, ".heading", "Cancelled");
  await act(page, "Retry", "Once more");
  await sees(page, ".heading", "Running");
  openGate("work");
  await sees(page, ".heading", "Completed");
  await sees(page, ".figure", "$1.25");
});
