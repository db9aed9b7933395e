// What the scripts beside this one share. Each is run by `retake_testkit::Browser`, for a test in
// crates/cli/tests/it/dashboard.rs or for a benchmark, which has set up the runs that it looks at.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { chromium } = require("playwright-core");

/** How long anything may take. Only a failing test waits for it. */
const PATIENCE = 60_000;

/** How the page shows the text that the tests call `HOSTILE`. */
const SHOWN = String.raw`<img src=x onerror=alert(1)><script>alert(2)<\script>\x1b[31m\x07\u{202e}`;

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
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 } });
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

module.exports = { act, assert, browse, choose, hold, offers, openGate, sees, SHOWN, tab };
