// Reads what a task's result leaves open, all of it as text, and which costs are incomplete.

const { act, assert, browse, choose, isAccessible, PAINTED, sees, SHOWN } = require("./browser.cjs");

browse(async (page, address) => {
  const tells = async (heading, text) => {
    await sees(page, `.tab section:has(> h3:has-text("${heading}"))`, text);
    assert.equal(await page.locator("main img, main script").count(), 0);
  };
  await page.goto(address);
  await page.locator(".run-row").click();

  await choose(page, "Partial");
  await tells("could not do", `Not done: ${SHOWN}`);
  await tells("stayed open", `finding ${SHOWN}`);
  await tells("Flaky checks", "second-try # <img src=x>");

  await choose(page, "Blameless");
  await tells("on the base too", `base ${PAINTED}`);
  await tells("on the base too", "mend the base or the check");
  await isAccessible(page);
  await act(page, "Land anyway");
  await tells("waived", "always-fails # <img src=x>");

  await sees(page, ".heading", "Completed");
  const cost = (title) => `[role=treeitem]:has(.title:text-is("${title}")) .usd`;
  await sees(page, cost("Priced"), /^\$1\.25$/);
  await sees(page, cost("Everything"), /^≥ \$1\.25$/);
  await page.getByRole("link", { name: "Timeline" }).click();
  await sees(page, ".breakdown li", /Build.*≥ \$1\.25/);
  await isAccessible(page);
});
