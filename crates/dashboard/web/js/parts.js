// Small pieces that several pages show.

import { explain } from "./api.js";
import { h, keep, redraw } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

export const ICONS = {
  done: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  failed: `${RING}M5.9 5.9l4.2 4.2m0-4.2-4.2 4.2`,
  stopped: `${RING}M5.5 8h5`,
  skipped: `${RING}M5.2 8h5.4M8.4 5.7 10.7 8l-2.3 2.3`,
  paused: `${RING}M6.5 6v4m3-4v4`,
  person: `${RING}M8 4.9v3.6m0 2.5v.1`,
  warning: "M8 2 14.5 13.5h-13zM8 6.4v3m0 2v.1",
  question: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.6 1.5c-.6.4-.9.7-.9 1.2m0 2v.1`,
  waiting: `${RING}M8 5v3.2l2 1.2`,
  pending: RING,
  running: "M14.25 8A6.25 6.25 0 1 1 8 1.75",
  again: "M2.6 6a5.75 5.75 0 1 1 .1 4.2M2.2 2.6v3.7h3.7",
  chevron: "M6 4l4 4-4 4",
  branch: "M4.5 2v8.5m0 0a1.75 1.75 0 1 0 .01 0zm7-4.5a1.75 1.75 0 1 0-.01 0zm0 0c0 3-7 1.5-7 4.5",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5 4.75 4.75 0 0 0 0-9.5zm3.5 8.25L14 14",
  light:
    "M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5zM8 1.5v1m0 11v1M1.5 8h1m11 0h1M3.4 3.4l.7.7m7.8 7.8.7.7m0-9.2-.7.7m-7.8 7.8-.7.7",
  dark: "M13.5 9.6A5.75 5.75 0 0 1 6.4 2.5a5.75 5.75 0 1 0 7.1 7.1z",
};

/** @param {keyof typeof ICONS} name @param {Tone} [tone] */
export function icon(name, tone) {
  const props = { class: `icon-${name} ${tone ?? ""}`, viewBox: "0 0 16 16", "aria-hidden": true };
  return h("svg.icon", props, h("path", { d: ICONS[name] }));
}

/** @param {Status} status */
export function badge(status) {
  return h("span.badge", { class: status.tone }, icon(status.icon), status.text);
}

/** A bar of shares, which may leave a rest. @param {[string, number][]} shares @param {number} whole */
export function meter(shares, whole) {
  const parts = shares.map(
    ([name, amount]) =>
      amount > 0 && h("span", { class: name, style: { width: `${(100 * amount) / whole}%` } }),
  );
  return h("span.meter", { "aria-hidden": true }, parts);
}

/** @param {string} label @param {Child} value @param {Child} [more] */
export function figure(label, value, more) {
  return h("div.figure", {}, h("dt", {}, label), h("dd", {}, h("strong", {}, value), h("small", {}, more)));
}

/** @param {Child} title @param {Child[]} content */
export function part(title, ...content) {
  return h("section", {}, h("h3", {}, title), content);
}

/** A row of links, of which one is chosen. @param {string} label @param {[Child, string, boolean][]} links */
export function choices(label, links) {
  const anchors = links.map(([text, href, isChosen]) => h("a", { href, "aria-current": isChosen }, text));
  return h("nav.choices", { "aria-label": label }, anchors);
}

/** @param {string} label @param {string} value @param {(text: string) => void} change */
export function searchBox(label, value, change) {
  const oninput = (/** @type {{ target: HTMLInputElement }} */ event) => change(event.target.value);
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput });
  return h("label.search", {}, icon("search"), input);
}

/** @param {Child} heading @param {Child[]} more */
export function empty(heading, ...more) {
  return h("div.empty", {}, h("strong", {}, heading), more.length > 0 && h("p", {}, more));
}

/** Stands in for what has not arrived, or was refused. @param {string} error */
export function pending(error) {
  return error
    ? h("div.empty", { role: "alert" }, h("strong", {}, error))
    : h("div.empty.loading", {}, "Loading…");
}

/** Joins those that are given with dots. @param {Child[]} facts */
export function facts(...facts) {
  return h(
    "span.facts",
    {},
    facts.map((fact) => Boolean(fact) && h("span", {}, fact)),
  );
}

/** Has the browser save a file. @param {string} label @param {string} name @param {() => Promise<Blob>} load */
export function downloadButton(label, name, load) {
  const state = keep(`download ${name}`, () => ({ isBusy: false, error: "" }));
  const save = (/** @type {Blob} */ content) => {
    const link = Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(new Blob([content], { type: "application/octet-stream" })),
      download: name,
    });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    return "";
  };
  const onclick = async () => {
    state.isBusy = true;
    redraw();
    Object.assign(state, { error: await load().then(save, explain), isBusy: false });
    redraw();
  };
  return [
    h("button.toggle", { onclick, disabled: state.isBusy }, label),
    state.error && h("span.error", { role: "alert" }, state.error),
  ];
}

/** @param {Tone} tone @param {Child[]} text */
export function notice(tone, ...text) {
  const isBad = tone === "bad";
  const props = { class: tone, role: isBad ? "alert" : "status" };
  return h("p.notice", props, icon(isBad ? "failed" : "warning"), h("span", {}, text));
}

/** @param {Run} run */
export function labelTags(run) {
  return Object.entries(run.labels ?? {}).map(([key, value]) => h("span.tag", {}, `${key}=${value}`));
}
