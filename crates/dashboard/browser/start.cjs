// Starts a run from a prompt and one from a plan, and changes the second in every way that there is.

const { assert, browse, choose, confirm, isAccessible, more, sees, tab } = require("./browser.cjs");

async function fromPrompt(page, repo) {
  await page.getByRole("link", { name: "New run" }).click();
  await page.getByLabel("What is to be done").fill('Say: "hello"');
  await page.getByLabel("Repository").fill(`${repo}-missing`);
  await page.getByRole("button", { name: "Start" }).click();
  await sees(page, ".field:has([name=repo][aria-invalid]) .error", "There is no git repository at");
  await isAccessible(page);
  await page.getByLabel("Repository").fill(repo);
  await page.getByRole("button", { name: "Start" }).click();
  await sees(page, ".heading", /Say: "hello".*Completed/);
  await tab(page, "Changes");
  await sees(page, ".line.added", "mint");
}

async function fromPlan(page, repo) {
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await page.getByRole("link", { name: "New run" }).click();
  assert.equal(await page.getByLabel("What is to be done").inputValue(), "");
  await page.getByRole("link", { name: "A plan" }).click();
  const plan = (needs) => `title: Everything
repo: ${repo}
max_attempts: 1
tasks:
  - {key: amended, prompt: Amended, checks: [test ! -e task-amended]}
  - {key: handed, prompt: Handed, checks: [test ! -e task-handed]}
  - {key: last, prompt: Last, needs: [${needs}]}`;
  const input = page.getByLabel("A plan, in YAML");
  await input.fill(plan("handde"));
  await page.getByRole("button", { name: "Start" }).click();
  await sees(page, ".field .error", /7 \|.*key: last.*tasks\[2\].needs\[0\].*did you mean `handed`/s);
  assert.match(
    await input.evaluate((it) => it.value.slice(it.selectionStart, it.selectionEnd)),
    /^ +- \{key: last.*\}$/,
  );
  await isAccessible(page);
  await input.fill(plan("handed"));
  await page.getByRole("button", { name: "Start" }).click();
  await sees(page, ".heading", "Failed");
}

browse(async (page, address, repo, commit) => {
  await page.goto(address);
  await fromPrompt(page, repo);
  await fromPlan(page, repo);

  await choose(page, "Amended");
  const dialog = await more(page, "Amend");
  assert.equal(await dialog.getByLabel("Checks").inputValue(), "test ! -e task-amended");
  await dialog.getByLabel("Checks").fill("test -e task-amended");
  await isAccessible(page);
  await confirm(page);
  await sees(page, "[role=treeitem]", /Amended.*Landed/);
  await sees(page, ".word", /tester amended checks$/);

  await choose(page, "Handed");
  await more(page, "Hand back");
  await dialog.getByLabel("full id").fill(commit);
  await confirm(page);
  await sees(page, ".heading", "Completed");

  await choose(page, "Everything");
  await more(page, "Add a subtask");
  await dialog.getByLabel("What is to be done").fill("More");
  await dialog.getByLabel("Its key").fill("last");
  await dialog.getByRole("button", { name: "Add a subtask" }).click();
  await sees(page, "dialog [role=alert]", "an earlier subtask has this key");
  await dialog.getByLabel("Its key").fill("more");
  await confirm(page);
  await sees(page, ".branch", /-2$/);
  await tab(page, "Changes");
  await sees(page, ".totals", "4 files");
  await page.getByRole("link", { name: "This round" }).click();
  await sees(page, ".totals", "1 file");

  await more(page, "Update onto");
  await dialog.getByLabel("Branch, tag or commit").fill("newer");
  await confirm(page);
  await sees(page, ".heading", /Completed.*updated onto.*-3/);
});
