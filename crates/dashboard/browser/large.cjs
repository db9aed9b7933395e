// Walks a large tree by keyboard, and reads a long log backwards.

const { assert, browse, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await page.locator(".tasks[aria-busy=false]").waitFor();
  await page.getByRole("tree").focus();
  await page.keyboard.press("End");
  await sees(page, "[role=treeitem][aria-selected=true]", "Task 2999");
  assert.ok((await page.getByRole("treeitem").count()) < 50);

  await page.keyboard.press("/");
  await page.keyboard.type("task 1234");
  await page.getByRole("treeitem").nth(2).waitFor({ state: "detached" });
  await sees(page, "[role=treeitem]", /Task 1234.*Needs first/);
  await page.getByRole("searchbox", { name: "Find", exact: true }).fill("");
  await page.getByRole("treeitem").nth(2).waitFor();
  await page.getByRole("tree").press("Home");
  await sees(page, "#attempt h2", "Everything");
  await page.keyboard.press("ArrowDown");
  await sees(page, "#attempt h2", "Count");

  await tab(page, "Log");
  await sees(page, ".terminal", /200000$/);
  const numbers = async () => (await page.innerText(".terminal")).match(/^\d+$/gm).map(Number);
  const [first] = await numbers();
  assert.ok(first > 190_000);
  await page.getByRole("button", { name: "Show earlier" }).click();
  await page.getByText(`${first - 1}`, { exact: true }).waitFor();
  const all = await numbers();
  assert.deepEqual(
    all,
    all.map((_, index) => 200_001 - all.length + index),
  );
});
