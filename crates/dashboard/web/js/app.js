// The frame around every page.

import { absentee, access, live, refresh, rememberSecret, call } from "./api.js";
import { h, redraw, show } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { empty, icon } from "./parts.js";
import { returnToPlace, seekPlace } from "./places.js";
import { follow, sections } from "./route.js";
import { runPage } from "./run/page.js";
import { runsPage } from "./runs.js";
import { lockedPage, signOutNotice, viewerControls } from "./session.js";
import { startPage } from "./start.js";
import { statsPage } from "./stats.js";
import { themeButton } from "./theme.js";

/** By the first part of their paths, as in `src/assets.rs`. @type {Record<string, () => Child>} */
const PAGES = { runs: runsPage, executors: fleetPage, new: startPage, stats: statsPage };

function page() {
  const [section = "runs", id, ...rest] = sections();
  if (section === "runs" && id && rest.length === 0) return runPage(id);
  return (!id && PAGES[section]?.()) || h("main.page", {}, empty("There is no such page"));
}

/** @param {boolean} signsIn */
function bar(signsIn) {
  const [section = "runs"] = sections();
  const link = (/** @type {string} */ name, /** @type {string} */ label) =>
    h("a", { href: name === "runs" ? "/" : `/${name}`, "aria-current": name === section }, label);
  return h(
    "header.bar",
    {},
    h("a.brand", { href: "/" }, h("img", { src: "/web/icon.svg", alt: "" }), h("span", {}, "Retake")),
    h(
      "nav",
      { "aria-label": "Pages" },
      link("runs", "Runs"),
      link("stats", "Stats"),
      link("executors", "Executors"),
    ),
    !access.isDenied && viewerControls(signsIn),
    themeButton(),
  );
}

/** @param {boolean} signsIn */
function outage(signsIn) {
  if (!absentee()) return undefined;
  // A new `retake ui` has a new secret, so waiting is not enough.
  if (absentee() === "dashboard" && !signsIn)
    return "The dashboard has stopped. Start it again and open the new address that it prints: this tab then catches up.";
  return [icon("running"), "The server does not answer. This page will catch up when it is back."];
}

function app() {
  const session = live("session", (signal) => call("session", {}, signal), 60_000).value;
  const signsIn = session?.signsIn ?? false;
  const content = access.isDenied ? session && lockedPage(signsIn) : page();
  // After the draw, and after whatever its elements scroll to.
  queueMicrotask(() => queueMicrotask(seekPlace));
  return [bar(signsIn), h("div.outage", { role: "status" }, outage(signsIn)), signOutNotice(), content];
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || isTyping || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

rememberSecret();
addEventListener("hashchange", rememberSecret);
addEventListener("click", follow);
addEventListener("keydown", focusSearch);
addEventListener("popstate", returnToPlace);
addEventListener("popstate", redraw);
addEventListener("resize", redraw);
addEventListener("visibilitychange", refresh);
// For the clocks.
setInterval(redraw, 1000);
show(document.getElementById("app") ?? document.body, app);
