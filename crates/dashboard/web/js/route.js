// The address says all that is shown, so that any view can be shared.

import { redraw } from "./dom.js";
import { leavePlace, newPlace } from "./places.js";

/** @typedef {Record<string, string | number | undefined>} Query */

/** @param {string} name */
export function param(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** @param {string} path @param {Query} query */
function link(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, `${value}`]));
  return path + (given.length ? `?${search}`.replaceAll("%2F", "/") : "");
}

/** This address, with some parameters changed or left out. @param {Query} changes */
export function here(changes) {
  return link(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

/** @param {string} id @param {Query} query */
export function runLink(id, query = {}) {
  return link(`/runs/${encodeURIComponent(id)}`, query);
}

/** The parts of the address's path, without empty ones. */
export function sections() {
  return location.pathname.split("/").filter(Boolean);
}

/** @param {string} address */
export function go(address) {
  const isNewPage = new URL(address, location.href).pathname !== location.pathname;
  leavePlace();
  history.pushState(newPlace(), "", address);
  if (isNewPage) scrollTo(0, 0);
  redraw();
}

/** Like `go`, for a step too small for the Back button. @param {string} address */
export function adjust(address) {
  history.replaceState(history.state, "", address);
  redraw();
}

/** Follows a link without loading the page again. @param {MouseEvent} event */
export function follow(event) {
  const address = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  const isPlain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (!address || !address.startsWith("/") || !isPlain || event.defaultPrevented) return;
  event.preventDefault();
  go(address);
}
