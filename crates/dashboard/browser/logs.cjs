// Reads a failed check's long output: at its end, at its start, at a match, and as a file.

const { assert, browse, download, sees, tab } = require("./browser.cjs");

/** Runs in the page: whether an element's last line can be seen in it. */
function showsItsEnd(element) {
  const { scrollTop, scrollHeight, clientHeight } = element;
  return scrollHeight > clientHeight && scrollTop + clientHeight >= scrollHeight - 1;
}

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").click();
  await sees(page, ".finding.output", "the end");
  assert.ok(await page.locator(".finding.output").first().evaluate(showsItsEnd));

  await tab(page, "Checks");
  await sees(page, ".terminal .ansi.green", /^still green$/);
  await sees(page, ".terminal", String.raw`still green plain \x1b[2J\x1b]0;title\x07`);
  const isInView = async (text) => {
    const [line, box] = await Promise.all([text.boundingBox(), page.locator(".terminal").boundingBox()]);
    assert.ok(line.y >= box.y && line.y < box.y + box.height);
  };
  const line = (text) => page.locator(".terminal").getByText(text, { exact: true });
  await isInView(line("the end").last());

  await page.getByRole("link", { name: "Start" }).click();
  await isInView(line("begin"));
  await page.getByRole("button", { name: "Show more" }).click();
  await line("5000").waitFor();

  await page.getByLabel("Find in the log").fill("error: a needle");
  await page.keyboard.press("Enter");
  await page.locator(".matches").getByRole("link", { name: "error: a Needle" }).first().click();
  await sees(page, ".sought > :first-child .ansi.red.bold", "error");
  await isInView(line("20000"));
  await isInView(line("20001"));

  const log = await download(page);
  assert.ok(log.includes("begin\n1\n") && log.includes("\x1b[1;31merror") && log.includes("the end\n"));
  await page.getByRole("link", { name: "End", exact: true }).click();
  await line("the end").last().waitFor();
});
