// Signs in with a wrong token, a viewer's and an operator's.

const { act, assert, browse, sees } = require("./browser.cjs");

browse(async (page, address, viewer, operator) => {
  const signIn = async (token) => {
    await page.getByLabel("Token").fill(token);
    await page.getByRole("button", { name: "Sign in" }).click();
  };
  await page.goto(`${address}runs/last`);
  await signIn("not-one-of-the-tokens");
  await sees(page, "[role=alert]", /token/i);

  await signIn(viewer);
  await sees(page, "[role=treeitem]", "Needs approval");
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite], [true, "Strict"]);
  await act(page, "Approve");
  await sees(page, "dialog [role=alert]", /viewer/);
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Sign out" }).click();

  await signIn(operator);
  await act(page, "Approve");
  await sees(page, ".heading", "Completed");
  await sees(page, ".word", "maintainer approved");
});
