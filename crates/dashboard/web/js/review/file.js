// One file of a change: its heading, its lines, and what was said about them.

import { h, redraw } from "../dom.js";
import { icon } from "../parts.js";
import { bytes, grouped } from "../words.js";
import { placeOf, spot } from "./comments.js";
import { linesOf, sideBySide } from "./hunks.js";

/** @import { Change, ChangedFile } from "./change.js" */
/** @import { Comments } from "./comments.js" */
/** @import { Line } from "./hunks.js" */

/**
 * @typedef {{ spot: string, view: View }} Note A finding, or the viewer's comment.
 * @typedef {{ change: Change, isSplit: boolean, comments: Comments | undefined }} Setting
 */

/** As in review.css. */
const LINE_HEIGHT = 20;
/** @type {Record<string, string>} */
const MODES = { 100755: "executable", 120000: "link", 160000: "submodule", 100644: "plain" };

/** What to do when an element comes near the screen. @type {WeakMap<Element, () => void>} */
const arrivals = new WeakMap();
const lookout = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting || !target.isConnected) lookout.unobserve(target);
      if (isIntersecting) arrivals.get(target)?.();
    }
  },
  { rootMargin: "1000px" },
);

/** A line break in a name must not look like a second path. @param {string} path */
export function pathText(path) {
  return path.replaceAll("\n", "\\n");
}

/** @param {{ addedLines?: number, removedLines?: number }} counts */
export function amounts({ addedLines = 0, removedLines = 0 }) {
  return [
    addedLines > 0 && h("span.good", {}, `+${grouped(addedLines)}`),
    removedLines > 0 && h("span.bad", {}, `−${grouped(removedLines)}`),
  ];
}

/** @param {ChangedFile} file */
function nature({ summary: { oldPath, oldMode, newMode, binary }, fold }) {
  const mode = MODES[newMode ?? ""];
  const fate = oldMode
    ? mode
      ? `now ${mode}`
      : "deleted"
    : mode && (mode === "plain" ? "new" : `new ${mode}`);
  return [oldPath && `was ${pathText(oldPath)}`, fate, binary && "binary", fold].filter(Boolean).join(", ");
}

/** @param {string} path @param {Line} line @param {("before" | "after")[]} sides @param {Setting} setting */
function lineView(path, line, sides, { comments }) {
  const { kind, code } = line;
  if (kind === "remark") return h("div.line.remark", {}, h("span.code", {}, code));
  const number = (/** @type {"before" | "after"} */ side) => {
    if (kind === (side === "before" ? "added" : "removed")) return h("span.gutter");
    if (!comments || (side === "before" && kind === "same")) return h("span.gutter", {}, line[side]);
    const label = `Comment on ${kind === "removed" ? "removed " : ""}line ${line[side]}`;
    return h("button.gutter", { "aria-label": label, onclick: () => comments.begin(path, line) }, line[side]);
  };
  return h("div.line", { class: kind }, sides.map(number), h("span.code", {}, code));
}

/** @param {string} path @param {Line[]} lines @param {Note[]} notes @param {Setting} setting */
function linesView(path, lines, notes, setting) {
  const notesAt = (/** @type {Line | undefined} */ line) =>
    line &&
    line.kind !== "remark" &&
    notes.filter((it) => it.spot === spot(placeOf(line))).map((it) => it.view);
  if (!setting.isSplit)
    return lines.map((line) => [lineView(path, line, ["before", "after"], setting), notesAt(line)]);
  const half = (/** @type {Line | undefined} */ line, /** @type {"before" | "after"} */ side) =>
    line ? lineView(path, line, [side], setting) : h("div.line.blank");
  return sideBySide(lines).map(({ left, right }) => [
    left?.kind === "remark"
      ? half(left, "before")
      : h("div.sides", {}, half(left, "before"), half(right, "after")),
    left !== right && notesAt(left),
    notesAt(right),
  ]);
}

/** What follows the lines that have arrived, until all have. @param {ChangedFile} file @param {Change} change */
function rest(file, change) {
  const want = () => change.want(file);
  if (file.error)
    return h("p.rest.error", { role: "alert" }, file.error, h("button", { onclick: want }, "Try again"));
  if (file.patch) {
    const label = `Show more: ${bytes(file.size - file.offset)} left`;
    return h("p.rest", {}, h("button", { onclick: want, disabled: file.isWanted }, label));
  }
  const born = (/** @type {Element} */ element) => {
    arrivals.set(element, want);
    lookout.observe(element);
  };
  // About as high as its lines will be, so that the page keeps its shape.
  const style = { height: `${LINE_HEIGHT * Math.min(file.changedLines + 4, 200)}px` };
  return h("p.rest.quiet", { key: "awaited", born, style }, "Loading…");
}

/** @param {ChangedFile} file @param {Note[]} notes @param {Setting} setting */
function draw(file, notes, setting) {
  const { summary, index, isOpen } = file;
  const lines = isOpen ? linesOf(summary.path, file.patch) : [];
  const shown = new Set(lines.filter((it) => it.kind !== "remark").map((it) => spot(placeOf(it))));
  const onclick = () => {
    file.isOpen = !isOpen;
    // Its heading follows the screen, and would be left far above it.
    const section = document.getElementById(`file-${index}`);
    if (section && section.getBoundingClientRect().top < 0) section.scrollIntoView();
    redraw();
  };
  const heading = h(
    "button",
    { onclick, "aria-expanded": isOpen },
    icon("chevron"),
    h("code", {}, pathText(summary.path)),
    h("span.quiet", {}, nature(file)),
    amounts(summary),
  );
  const isAwaited = isOpen && file.changedLines > 0 && !file.isWhole;
  const areLinesKnown = !isAwaited || file.patch || file.error;
  return h(
    "section.file",
    { key: index, id: `file-${index}` },
    h("h3", {}, heading),
    areLinesKnown && notes.filter((note) => !shown.has(note.spot)).map((note) => note.view),
    lines.length > 0 && h("div.lines", {}, linesView(summary.path, lines, notes, setting)),
    isAwaited && rest(file, setting.change),
  );
}

/** @type {WeakMap<ChangedFile, { stamp: string, view: View }>} */
const drawn = new WeakMap();

/** A change may have thousands of files, so each is made again only when it would differ.
 * @param {ChangedFile} file @param {Note[]} notes @param {Setting} setting */
export function fileView(file, notes, setting) {
  const { isOpen, isWhole, isWanted, offset, error } = file;
  const stamp = JSON.stringify([
    isOpen,
    isWhole,
    isWanted,
    offset,
    error,
    notes,
    setting.isSplit,
    !setting.comments,
  ]);
  const known = drawn.get(file);
  const view = known?.stamp === stamp ? known.view : draw(file, notes, setting);
  drawn.set(file, { stamp, view });
  return view;
}
