// Light or dark: the system's choice, until the viewer makes one.

import { h, redraw } from "./dom.js";
import { icon } from "./parts.js";

const KEY = "retake-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

system.addEventListener("change", redraw);

function systemTheme() {
  return system.matches ? "dark" : "light";
}

export function themeButton() {
  const theme = localStorage.getItem(KEY) ?? systemTheme();
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  const onclick = () => {
    if (other === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, other);
    redraw();
  };
  const label = `Use the ${other} theme`;
  return h("button.plain", { onclick, title: label, "aria-label": label }, icon(other));
}
