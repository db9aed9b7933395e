// Reads who did each job and what it is estimated to have cost, and then the stats.

const { browse, fits, isAccessible, sees } = require("./browser.cjs");

browse(async (page, address) => {
  await page.goto(address);
  await sees(page, ".run-row", "≥ ~$2.00");
  await page.locator(".run-row").click();
  await sees(page, "[role=treeitem] .usd", "≥ ~$2.00");
  await sees(page, ".job-row", /Build.*strong/);
  await page.getByRole("link", { name: "Attempt 1" }).click();
  await sees(page, ".job-row", /Build.*cheap.*~\$2\.00/);

  await page.getByRole("link", { name: "Stats" }).click();
  await sees(page, "tr", /^cheap10%100%≥ ~\$2\.00/);
  await sees(page, "tr", /^strong.*1 of 1$/);
  await sees(page, "tr", /^pickycritic21101/);
  await sees(page, "tr", /^second-try11$/);
  await page.setViewportSize({ width: 375, height: 700 });
  await fits(page);
  await isAccessible(page);
  await page.getByLabel("Label").fill("team=other");
  await page.keyboard.press("Enter");
  await sees(page, ".empty", "No run matches");
});
