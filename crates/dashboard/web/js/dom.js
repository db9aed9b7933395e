// Drawing. The page is a function of what is known, and each draw changes only what differs, so that
// focus, scrolling and half-written text survive it. No string ever becomes markup.

const SVG_TAGS = new Set(["svg", "path"]);
/** What a terminal would obey, and what hides or reorders text. */
const UNSEEN = /((?:(?![\n\t])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u200b\u2060\ufeff\u{e0000}-\u{e007f}])+)/u;
/** A text with more runs of such characters has them spelled, but not highlighted. */
const MAX_MARKS = 50;

/** @param {string} unseen */
function spell(unseen) {
  return unseen.replace(/./gsu, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u{${code}}`;
  });
}

/** Text with its control characters spelled out. @param {string} text */
export function visible(text) {
  return text
    .split(UNSEEN)
    .map((part, index) => (index % 2 ? spell(part) : part))
    .join("");
}

/** @param {string} text @returns {Child} */
function marked(text) {
  const parts = text.split(UNSEEN);
  if (parts.length > 2 * MAX_MARKS) return visible(text);
  return parts.map((part, index) => (index % 2 ? h("span.escape", {}, spell(part)) : part));
}

/**
 * Describes an element. `props` are its attributes, but for `key` (its identity among siblings),
 * `style` (an object), `on…` (handlers), `drawn` (called with the element after each draw) and `born`
 * (after its first).
 * @param {string} selector A tag and its classes, as in `p.note`.
 * @param {View["props"]} props
 * @param {Child[]} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: all ? { ...props, class: all } : props, children };
}

/** @typedef {{ node: Element | Text, view: View | string, inner: Drawn }} Slot */
/** @typedef {Map<string, Slot>} Drawn */

/** Gives each child an identity: its key, or else its place, which a hidden sibling does not shift.
 * @param {Child} child @param {string} place @param {Map<string, View | string>} all */
function identify(child, place, all) {
  if (Array.isArray(child)) child.forEach((it, index) => identify(it, `${place}.${index}`, all));
  else if (typeof child === "string" && UNSEEN.test(child)) identify(marked(child), place, all);
  else if (typeof child === "string" || typeof child === "number") all.set(place, String(child));
  else if (child && child !== true) all.set(`${child.tag} ${child.props.key ?? place}`, child);
  return all;
}

/** @param {Element} parent @param {Drawn} before @param {Child} children @returns {Drawn} */
function patchChildren(parent, before, children) {
  const wanted = identify(children, "", new Map());
  for (const [key, slot] of before) if (!wanted.has(key)) slot.node.remove();
  /** @type {Drawn} */
  const after = new Map();
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const slot = before.get(key) ?? create(view);
    patch(slot, view);
    if (slot.node === next) next = next.nextSibling;
    else parent.insertBefore(slot.node, next);
    after.set(key, slot);
  }
  return after;
}

/** @param {View | string} view @returns {Slot} */
function create(view) {
  if (typeof view === "string") return { node: new Text(view), view, inner: new Map() };
  const node = SVG_TAGS.has(view.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", view.tag)
    : document.createElement(view.tag);
  if (view.props.born) queueMicrotask(() => view.props.born(node));
  return { node, view: h(view.tag), inner: new Map() };
}

/** @param {Slot} slot @param {View | string} view */
function patch(slot, view) {
  const { node, view: old } = slot;
  if (old === view) return;
  slot.view = view;
  if (typeof view === "string") node.textContent = view;
  else if (typeof old !== "string" && node instanceof Element) {
    for (const name in { ...old.props, ...view.props }) {
      if (old.props[name] !== view.props[name]) setProp(node, name, view.props[name]);
    }
    slot.inner = patchChildren(node, slot.inner, view.children);
    if (view.props.drawn) queueMicrotask(() => view.props.drawn(node));
  }
}

/** @param {Element} element @param {string} name @param {any} value */
function setProp(element, name, value) {
  if (["key", "drawn", "born"].includes(name)) return;
  if (name.startsWith("on") || name === "value") Object.assign(element, { [name]: value ?? null });
  else if (name === "style" && element instanceof HTMLElement) {
    for (const property in value) element.style.setProperty(property, value[property]);
  } else if (name.startsWith("aria-") && value !== undefined) element.setAttribute(name, visible(`${value}`));
  else if (value === undefined || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : visible(`${value}`));
}

/** @type {Map<string, { value: any, life: AbortController, isUsed: boolean }>} */
const kept = new Map();

/**
 * State that lives as long as every draw asks for it. Then its signal is aborted.
 * @template T @param {string} key @param {(signal: AbortSignal) => T} make @returns {T}
 */
export function keep(key, make) {
  let entry = kept.get(key);
  if (!entry) {
    const life = new AbortController();
    entry = { value: make(life.signal), life, isUsed: true };
    kept.set(key, entry);
  }
  entry.isUsed = true;
  return entry.value;
}

/** A value that is made again when its basis changes.
 * @template T @param {string} key @param {unknown[]} basis @param {() => T} make @returns {T} */
export function derived(key, basis, make) {
  const held = keep(key, () => ({ basis, value: make() }));
  if (basis.some((it, index) => it !== held.basis[index])) Object.assign(held, { basis, value: make() });
  return held.value;
}

function sweep() {
  for (const [key, entry] of kept) {
    if (!entry.isUsed) {
      entry.life.abort();
      kept.delete(key);
    }
    entry.isUsed = false;
  }
}

let draw = () => {};
let isDue = false;

/** Has the page drawn again, before the next frame. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

/** Makes `page` the content of `root` from now on. @param {Element} root @param {() => Child} page */
export function show(root, page) {
  /** @type {Drawn} */
  let drawn = new Map();
  draw = () => {
    drawn = patchChildren(root, drawn, page());
    sweep();
  };
  draw();
}
