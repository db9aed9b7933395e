// Getting in and out.

import { access, call, explain } from "./api.js";
import { h, keep, redraw } from "./dom.js";
import { submitted } from "./parts.js";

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
          " printed. It is new at each start.",
        ),
      ];
  return h("main.locked", {}, h("div.card", {}, h("img", { src: "/web/icon.svg", alt: "" }), content));
}

function signInForm() {
  const state = keep("sign-in", () => ({ error: "" }));
  const onsubmit = submitted(async ({ token }) => {
    try {
      await call("sign-in", { token });
      access.isDenied = false;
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
    h("label.field", {}, "Token", h("input", input)),
    state.error && h("p.error", { role: "alert" }, state.error),
    h("button.primary", {}, "Sign in"),
  );
}

export function signOutButton() {
  const onclick = () => call("sign-out", {}).finally(() => location.reload());
  return h("button.plain", { onclick }, "Sign out");
}
