// Where the viewer was on each page of their history, so that Back and Forward return there. A browser
// would try at once, before the page has its content.

/** The panes that scroll by themselves, and the window. */
const SCROLLERS = [".tree", ".attempt", ":root"];
/** For how long a page may take to get its content back, in milliseconds. */
const PATIENCE = 10_000;

/** @typedef {{ tops: number[], focus?: { selector: string, index: number } }} Place */

/** By the state of their entries in the history. @type {Map<unknown, Place>} */
const places = new Map();
/** @type {unknown} */
let current = history.state;
/** @type {(Place & { until: number }) | undefined} */
let sought;

/** The state for a new entry. */
export function newPlace() {
  sought = undefined;
  return (current = Math.random());
}

function focused() {
  const element = document.activeElement;
  const name = ["href", "aria-label", "id"].find((it) => element?.hasAttribute(it));
  if (!element || !name) return undefined;
  const selector = `[${name}="${CSS.escape(element.getAttribute(name) ?? "")}"]`;
  return { selector, index: [...document.querySelectorAll(selector)].indexOf(element) };
}

export function leavePlace() {
  const tops = SCROLLERS.map((selector) => document.querySelector(selector)?.scrollTop ?? 0);
  if (!sought) places.set(current, { tops, focus: focused() });
}

/** Call it when the viewer has moved in the history, and before the page is drawn. */
export function returnToPlace() {
  leavePlace();
  current = history.state;
  const place = places.get(current);
  sought = place && { ...place, until: Date.now() + PATIENCE };
}

/** Call it after each draw. Parts of a page arrive in any order, so it goes on until the viewer acts. */
export function seekPlace() {
  if (sought && Date.now() > sought.until) sought = undefined;
  if (!sought) return;
  const { tops, focus } = sought;
  SCROLLERS.forEach((selector, index) => document.querySelector(selector)?.scrollTo({ top: tops[index] }));
  const element = focus && document.querySelectorAll(focus.selector)[focus.index];
  if (element instanceof HTMLElement) element.focus({ preventScroll: true });
}

history.scrollRestoration = "manual";
for (const act of ["wheel", "pointerdown", "keydown"]) addEventListener(act, () => (sought = undefined));
