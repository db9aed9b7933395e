// Signs in through a proxy with TLS: with a wrong token, a viewer's, another team's and an operator's.

const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const { act, assert, browse, hold, isAccessible, sees } = require("./browser.cjs");

/** Ends TLS at `url`, and passes each request on as an Ingress does. */
async function startProxy(url, behind) {
  const [cert, key] = ["crt", "key"].map((kind) => fs.readFileSync(`${process.env.SANDBOX}/proxy.${kind}`));
  const proxy = https.createServer({ cert, key }, (request, response) => {
    const { method, headers } = request;
    const passed = http.request(`http://${behind}${request.url}`, { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(passed).on("error", () => response.destroy());
    response.on("close", () => passed.destroy());
  });
  await once(proxy.listen(new URL(url).port, new URL(url).hostname).unref(), "listening");
}

async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
}

browse(async (page, url, behind, viewer, operator, stranger) => {
  await startProxy(url, behind);
  const signOut = (on) => on.getByRole("button", { name: "Sign out" }).click();
  await page.goto(`${url}/runs/last`);
  await signIn(page, "not-one-of-the-tokens");
  await sees(page, "[role=alert]", /^The server does not know this token: check it, or ask for a new one.$/);
  await isAccessible(page);

  await signIn(page, viewer);
  await sees(page, ".viewer", "auditor (may only look)");
  await sees(page, ".tab", "Private work");
  assert.equal(await page.locator("#attempt button, #attempt summary, .heading button").count(), 0);
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite, cookie.secure], [true, "Strict", true]);

  const other = await page.context().newPage();
  await other.goto(url);
  await signOut(other);
  await signIn(other, stranger);
  await sees(page, ".viewer", "stranger");
  await sees(page, "[role=alert]", /no run/i);
  assert.doesNotMatch(`${await page.title()} ${await page.innerText("body")}`, /Private/);
  await other.close();

  await signOut(page);
  await signIn(page, operator);
  await act(page, "Approve");
  await sees(page, ".heading", "Completed");
  await sees(page, ".word", "maintainer approved");
  await hold("delete");
  await sees(page, "[role=alert]", /no run/i);
  assert.doesNotMatch(await page.innerText("body"), /Private/);

  await hold("kill");
  await page.route("**/api/sign-out", (route) => route.abort(), { times: 1 });
  await signOut(page);
  await sees(page, "[role=alert]", "You are still signed in");
  await signOut(page);
  await signIn(page, operator);
  await sees(page, "[role=alert]", /^Retake's server does not answer: try again in a moment.$/);
});
