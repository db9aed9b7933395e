// Reads a change with a huge lock file in it, comments on its lines, and sends the comments back.

const { assert, browse, confirm, download, fits, isAccessible, sees, tab } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await page.locator(".run-row").first().click();
  await tab(page, "Changes");
  const file = (name) => page.locator(".file", { has: page.locator(`h3 code:text-is("${name}")`) });
  await sees(page, ".totals", "5 files+130,002−2");
  assert.ok((await page.locator(".attempt").boundingBox()).width > 1250);
  await sees(page, ".file h3", /Cargo.lock.*new, generated\+130,000/);
  await sees(page, ".file h3", /README.txt.*was README.md/);
  await sees(page, ".file h3", /logo.png.*new, binary/);
  await page.locator(".index").getByRole("button", { name: "zebra.txt" }).click();
  await sees(page, ".line.added", "last");
  assert.equal(await file("Cargo.lock").locator(".line").count(), 0);

  const main = file("src/main.rs");
  await sees(page, ".line.added .keyword", "let");
  await sees(page, ".line.added .string", '"world"');
  await sees(page, ".line:has-text('let name') + .note", /critic.*Unused/);
  await sees(page, ".file > .note", /src\/main.rs:90.*Far away/);
  await sees(page, ".elsewhere", "Overall fine");

  await main.getByRole("button", { name: "Comment on line 3" }).click();
  await page.getByLabel("Your comment on line 3").waitFor();
  await page.keyboard.type("Use the name");
  await isAccessible(page);
  await page.getByRole("button", { name: "Side by side" }).click();
  await sees(page, ".sides", /3\s*old\(\);3\s*let name/);
  await main.getByRole("button", { name: "Comment on removed line 4" }).click();
  await page.getByLabel("Your comment on removed line 4").fill("Keep this");
  await page.reload();
  await sees(page, ".unsent", "2 comments");
  assert.equal(await page.getByLabel("Your comment on line 3").inputValue(), "Use the name");
  await isAccessible(page);

  await page.setViewportSize({ width: 375, height: 700 });
  await page.locator(".sides").first().waitFor({ state: "detached" });
  await fits(page);
  await file("Cargo.lock").getByRole("button", { name: "Cargo.lock" }).click();
  await sees(page, ".line.added", /log: 1$/);
  const shown = await file("Cargo.lock").locator(".line").count();
  await file("Cargo.lock").getByRole("button", { name: "Show more" }).click();
  await sees(page, ".line.added", new RegExp(`^${shown + 5}a line.*log: ${shown + 5}$`));
  await file("Cargo.lock").getByRole("button", { name: "Cargo.lock" }).click();
  const patch = await download(page);
  assert.ok(patch.length > 8 << 20 && patch.includes(": 130000\n") && patch.endsWith("+last\n"));

  await page.getByRole("button", { name: "Send back" }).click();
  await sees(page, "dialog .comments", /src\/main.rs:3.*Use the name.*Keep this/);
  await page.getByLabel("Anything else").fill("Nearly there");
  await isAccessible(page);
  await confirm(page);
  await page.getByRole("link", { name: "Since attempt 1" }).click();
  await sees(page, ".totals", "1 file+1");
  assert.equal(await page.locator(".unsent").count(), 0);
  await page.getByRole("link", { name: "Attempt 1: Sent back" }).click();
  await main.scrollIntoViewIfNeeded();
  await sees(page, ".lines .note", /tester.*Use the name/);
});
