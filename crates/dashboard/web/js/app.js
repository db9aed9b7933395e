// The frame around every page.

import { access, isAway, live, refresh, rememberSecret, call } from "./api.js";
import { h, redraw, show } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { icon } from "./parts.js";
import { follow } from "./route.js";
import { runPage } from "./run/page.js";
import { runsPage } from "./runs.js";
import { lockedPage, signOutButton } from "./session.js";
import { themeButton } from "./theme.js";

function page() {
  const [, section, id] = location.pathname.split("/");
  if (section === "executors") return fleetPage();
  return id ? runPage(id) : runsPage();
}

/** @param {boolean} signsIn */
function bar(signsIn) {
  const isFleet = location.pathname === "/executors";
  return h(
    "header.bar",
    {},
    h("a.brand", { href: "/" }, h("img", { src: "/web/icon.svg", alt: "" }), "Retake"),
    h(
      "nav",
      { "aria-label": "Pages" },
      h("a", { href: "/", "aria-current": !isFleet }, "Runs"),
      h("a", { href: "/executors", "aria-current": isFleet }, "Executors"),
    ),
    signsIn && !access.isDenied && signOutButton(),
    themeButton(),
  );
}

function app() {
  const session = live("session", (signal) => call("session", {}, signal), 60_000).value;
  const content = access.isDenied ? session && lockedPage(session.signsIn) : page();
  const outage = [icon("running"), "The server does not answer. This page will catch up when it is back."];
  return [bar(session?.signsIn ?? false), h("div.outage", { role: "status" }, isAway() && outage), content];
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
addEventListener("popstate", redraw);
addEventListener("resize", redraw);
addEventListener("visibilitychange", refresh);
// For the clocks.
setInterval(redraw, 1000);
show(document.getElementById("app") ?? document.body, app);
