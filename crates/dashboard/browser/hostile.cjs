// Looks at every place where an agent's or a plan's text is shown.

const { assert, browse, isAccessible, PAINTED, sees, SHOWN, tab } = require("./browser.cjs");

browse(async (page, address) => {
  const showsAsText = async (selector, place) => {
    await sees(page, selector, `${place} ${selector === ".terminal" ? PAINTED : SHOWN}`);
    assert.equal(await page.locator("main img, main script").count(), 0);
    assert.doesNotMatch(await page.innerText("body"), /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u);
  };

  await page.goto(address);
  await showsAsText(".run-row", "title");
  await page.locator(".run-row").click();
  await showsAsText("h1", "title");
  await showsAsText("[role=treeitem]", "title");
  assert.equal(await page.title(), `title ${SHOWN} · Retake`);
  await showsAsText(".tab", "summary");
  await tab(page, "Prompt");
  await showsAsText(".tab", "prompt");
  await tab(page, "Log");
  await showsAsText(".terminal", "log");
  await tab(page, "Checks");
  await showsAsText(".terminal", "check");
  await tab(page, "Changes");
  await showsAsText(".file h3", "file");
  await showsAsText(".index", "file");
  await showsAsText(".note", "finding");
  await showsAsText(".line.added", "diff");
  await tab(page, "Review");
  await showsAsText(".judged .finding", "finding");
  await showsAsText(".judged:has-text('Upheld') .ruling", "ruling");
  await isAccessible(page);

  // Even a mistake in the page's own code could not make markup of a string.
  const unwatched = await page.context().browser().newPage();
  await unwatched.goto(address);
  await assert.rejects(
    unwatched.evaluate(() => document.write("<b>")),
    /TrustedHTML/,
  );
});
