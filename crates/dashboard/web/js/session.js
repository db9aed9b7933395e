// Getting in and out.

import { call, explain, live } from "./api.js";
import { h, keep, redraw } from "./dom.js";
import { claimDrafts } from "./drafts.js";
import { field, submitted } from "./forms.js";
import { notice } from "./parts.js";

/** It changes whenever someone signs in or out, which tells the other tabs. */
const SESSION = "retake-session";

// A tab that is loaded again has nothing left of the person before.
addEventListener("storage", (event) => event.key === SESSION && location.reload());

function beginAgain() {
  localStorage.setItem(SESSION, `${Math.random()}`);
  location.reload();
}

/** Who the viewer is, once the server has said. */
export function caller() {
  const load = async (/** @type {AbortSignal} */ signal) => {
    const viewer = await call("caller", {}, signal);
    claimDrafts(viewer.name ?? "");
    return viewer;
  };
  return live("caller", load, 10_000).value;
}

/** @param {boolean} signsIn */
export function lockedPage(signsIn) {
  document.title = "Retake";
  const content = signsIn
    ? signInForm()
    : [
        h("h1", {}, "This page needs its secret"),
        h(
          "p",
          {},
          "Open the whole address that ",
          h("code", {}, "retake ui"),
          " printed, in any tab. It is new at each start. This tab then goes on where it was.",
        ),
      ];
  return h("main.locked", {}, h("div.card", {}, h("img", { src: "/web/icon.svg", alt: "" }), content));
}

function signInForm() {
  const state = keep("sign-in", () => ({ error: "" }));
  const onsubmit = submitted(async ({ token }) => {
    try {
      await call("sign-in", { token });
      beginAgain();
    } catch (error) {
      state.error = explain(error);
    }
    redraw();
  });
  const input = {
    name: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
    autofocus: true,
  };
  return h(
    "form",
    { onsubmit },
    h("h1", {}, "Sign in to Retake"),
    h("p", {}, "You will see, and may do, what your token allows."),
    field("Token", h("input", input), state.error),
    h("button.primary", {}, "Sign in"),
  );
}

/** Why the viewer is still signed in, after they asked not to be. */
let signOutError = "";

async function signOut() {
  try {
    await call("sign-out", {});
    sessionStorage.clear();
    beginAgain();
  } catch (error) {
    signOutError = explain(error);
    redraw();
  }
}

export function signOutNotice() {
  const advice = " Try again, or close the browser, which signs you out too.";
  return signOutError && notice("bad", h("strong", {}, "You are still signed in. "), signOutError, advice);
}

/** @param {boolean} signsIn */
export function viewerControls(signsIn) {
  const { name, readOnly, namespaces } = caller() ?? {};
  const title = `Namespaces: ${namespaces?.join(", ") ?? "all"}`;
  return [
    name && h("span.viewer", { title }, h("strong", {}, name), readOnly && " (may only look)"),
    signsIn && h("button.plain", { onclick: signOut }, "Sign out"),
  ];
}
