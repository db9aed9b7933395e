// Finds the oldest of many runs, and moves through the history and between addresses.

const { assert, browse, choose, fits, sees } = require("./browser.cjs");

browse(async (page, address, id) => {
  const open = (path) => page.goto(new URL(path, address).href);
  await page.goto(address);
  await sees(page, ".run-row", /No executor labelled gpu is taking jobs.*No executor fits/);
  for (const words of ["sprint=week 42", "debug=1", "WEEK", id.slice(0, 8)]) {
    await page.getByRole("searchbox").fill("nothing has this");
    await sees(page, ".empty", "No run matches");
    await page.getByRole("searchbox").fill(words);
    await sees(page, ".rows:not(:has-text('Filler'))", "Set DEBUG=1");
  }
  await page.reload();
  await page.locator(".run-row").click();
  await choose(page, "Task b");
  await page.getByRole("link", { name: "Timeline" }).click();
  await sees(page, ".tasks.timed [aria-selected=true]", "Task b");
  await sees(page, "#attempt h2", "Task b");

  await open("/runs/");
  await page.getByRole("button", { name: "Show older runs" }).click();
  const row = page.locator(".run-row", { hasText: "Filler 3" }).last();
  await sees(page, ".run-row", "Set DEBUG=1");
  await row.focus();
  const top = await page.evaluate(() => scrollY);
  assert.ok(top > 5000);
  await page.keyboard.press("Enter");
  await sees(page, ".notice", "No executor labelled gpu is taking jobs");
  await sees(page, "[role=treeitem]", "No executor fits");
  await page.goBack();
  await row.and(page.locator(":focus")).waitFor();
  await page.waitForFunction((wanted) => scrollY === wanted, top);

  await open("/runs/last/?tab=log");
  await sees(page, "h1", "Filler 119");
  await page.waitForURL(/\/runs\/[0-9a-f]{12}\?tab=log$/);
  await open("/runs");
  await sees(page, "h2", "All runs");
  await open("/executors/");
  await sees(page, "h1", "Executors");

  await page.setViewportSize({ width: 375, height: 500 });
  await open("/?q=debug");
  await sees(page, ".tag", "long=x");
  await fits(page);
  await page.locator(".run-row").click();
  await sees(page, ".heading .tag", "long=x");
  await fits(page);
  await page.getByRole("tree").focus();
  for (const key of ["a", "b", "c"]) {
    await page.keyboard.press("ArrowDown");
    await sees(page, "#attempt h2", `Task ${key}`);
    const { y, height } = await page.locator("[aria-selected=true]").boundingBox();
    assert.ok(y >= 0 && y + height <= 501, `the row is at ${y}`);
  }
});
