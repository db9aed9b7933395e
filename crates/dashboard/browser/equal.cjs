// Compares the lines that the page draws, and the patch that it saves, with what `retake diff` printed.

const fs = require("node:fs");
const { assert, browse, download, sees } = require("./browser.cjs");

/** The lines of a patch's hunks, each with its sign, and without the carriage return that the page may drop. */
function hunkLines(patch) {
  const files = patch.split(/^diff --git .*\n/m).slice(1);
  const lines = files.flatMap((file) => (/^@@[^]*\n/m.exec(file)?.[0] ?? "").split("\n").slice(0, -1));
  return lines.map((line) => line.replace(/\r$/, ""));
}

/** Runs in the page. */
function drawnLines() {
  const signs = { added: "+", removed: "-", same: " ", remark: "" };
  const text = (line) => signs[line.classList[1]] + line.querySelector(".code").textContent;
  return [...document.querySelectorAll(".line")].map((line) => text(line).replace(/\\x0d$/, ""));
}

/** Goes to an address as a link does, which is quicker than loading the page again. */
function open(page, link) {
  return page.evaluate(async (it) => (await import("/web/js/route.js")).go(it), link);
}

browse(async (page, address) => {
  await page.goto(address);
  const views = JSON.parse(fs.readFileSync(`${process.env.SANDBOX}/views.json`));
  assert.ok(views.filter(([, patch]) => patch).length > 15);
  for (const [link, patch] of views) {
    await open(page, "/executors");
    await sees(page, "h1", "Executors");
    await open(page, link);
    await page
      .locator(patch ? ".file" : ".tab .empty:not(.loading, [role=alert])")
      .first()
      .waitFor();
    // A file is fetched when it comes near the screen.
    await page.waitForFunction(() => {
      const awaited = document.querySelector(".rest");
      awaited?.scrollIntoView();
      return !awaited;
    });
    assert.equal(await page.locator(".file").count(), patch.match(/^diff --git /gm)?.length ?? 0, link);
    assert.deepEqual(await page.evaluate(drawnLines), hunkLines(patch), link);
    if (patch && !link.includes("attempt=")) assert.equal(await download(page), patch, link);
  }
});
