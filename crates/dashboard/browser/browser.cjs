// What the scripts beside this one share. Each is run by `retake_testkit::Browser`, for a test in
// crates/cli/tests/it/dashboard or for a benchmark, which has set up the runs that it looks at.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

/** How long anything may take. Only a failing test waits for it. */
const PATIENCE = 60_000;

/** How the page shows the text that the tests call `HOSTILE`. */
const SHOWN = String.raw`<img src=x onerror=alert(1)><script>alert(2)<\script>\x1b[31m\x07\u{202e}`;
/** The same in a program's output, where a colour is a colour. */
const PAINTED = SHOWN.replace(String.raw`\x1b[31m`, "");

/** Runs `script` with a page and this process's arguments. A script error or a breach of the policy fails it. */
async function browse(script) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    // Chromium has no sandbox for root.
    chromiumSandbox: process.getuid() !== 0,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
    ],
  });
  const context = await browser.newContext({
    viewport: { width: 1360, height: 860 },
    // One test has a proxy with a certificate of its own making.
    ignoreHTTPSErrors: true,
  });
  context.setDefaultTimeout(PATIENCE);
  const faults = [];
  context.on("weberror", (fault) => faults.push(fault.error().stack));
  context.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  context.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  const page = await context.newPage();
  try {
    await script(page, ...process.argv.slice(2));
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(error, faults, `\n${page.url()} shows:\n`, (await page.innerText("body")).slice(0, 4000));
    process.exitCode = 1;
  }
  await browser.close();
}

/** Waits until an element that matches `selector` shows `text`. */
function sees(page, selector, text) {
  return page.locator(selector).filter({ hasText: text }).first().waitFor();
}

function tab(page, name) {
  return page.getByRole("navigation", { name: "About the attempt" }).getByRole("link", { name }).click();
}

/** Chooses a task in the tree, and waits until its attempt is shown. */
async function choose(page, title) {
  await page.getByRole("tree").getByText(title, { exact: true }).click();
  await sees(page, "#attempt h2", title);
}

/** Waits until the attempt has just these buttons. */
function offers(page, ...names) {
  return sees(page, "#attempt .actions", new RegExp(`^${names.join("")}$`));
}

/** Opens a dialog from the attempt's button, writes in it, and confirms it. */
async function act(page, name, text) {
  await page.locator("#attempt").getByRole("button", { name }).click();
  const dialog = page.getByRole("dialog");
  if (text) await dialog.locator("textarea").fill(text);
  await dialog.getByRole("button", { name }).click();
}

/** Opens a dialog from the attempt's menu. */
async function more(page, name) {
  await page.locator("#attempt summary").click();
  await page.locator(".menu").getByRole("button", { name }).click();
  return page.getByRole("dialog");
}

/** Confirms the open dialog, and waits until it has been accepted. */
async function confirm(page) {
  await page.locator("dialog footer button").last().click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** What the page's button saves. */
async function download(page) {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Download" }).click(),
  ]);
  return fs.readFileSync(await file.path(), "utf8");
}

/** Asserts that nothing makes the page wider than its window. */
async function fits(page) {
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), page.viewportSize().width);
}

/** Asserts that axe-core finds no serious or critical violation in what is shown, in either theme. */
async function isAccessible(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(require("axe-core").source);
  for (const theme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme: theme, reducedMotion: "reduce" });
    await page.locator(`html[data-theme=${theme}]`).waitFor();
    const options = { resultTypes: ["violations"], preload: false };
    const { violations } = await page.evaluate((it) => globalThis.axe.run(it), options);
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const faults = serious.flatMap(({ id, nodes }) =>
      nodes.map((it) => `${id}: ${it.html} ${it.failureSummary}`),
    );
    assert.deepEqual(faults, [], `in the ${theme} theme: ${faults.slice(0, 6).join("\n")}`);
  }
}

/** Lets the agents go on that wait at a gate of the test's sandbox. */
function openGate(name) {
  fs.writeFileSync(`${process.env.SANDBOX}/gates/${name}.open`, "");
}

/** Waits at a gate until the test opens it. */
async function hold(name) {
  const gate = `${process.env.SANDBOX}/gates/${name}`;
  fs.appendFileSync(`${gate}.reached`, "\n");
  while (!fs.existsSync(`${gate}.open`)) await sleep(20);
}

module.exports = {
  act,
  assert,
  browse,
  choose,
  confirm,
  download,
  fits,
  hold,
  isAccessible,
  more,
  offers,
  openGate,
  PAINTED,
  sees,
  SHOWN,
  tab,
};
