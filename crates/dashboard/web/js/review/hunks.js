// One file's patch as numbered lines.

import { coloured } from "./syntax.js";

/**
 * @typedef {object} Line
 * @property {"added" | "removed" | "same" | "remark"} kind A remark is git's own, such as a hunk's header.
 * @property {number} before Its number in the old file, or that of the next line which has one.
 * @property {number} after The same in the new file.
 * @property {string} text
 * @property {Child} code The text in its colours.
 */

/** @type {Record<string, Line["kind"]>} */
const KINDS = { "+": "added", "-": "removed", " ": "same", "": "same" };

/** @param {string} path @param {string} patch It may end within a line, which is left out. */
export function linesOf(path, patch) {
  /** @type {Line[][]} */
  const hunks = [];
  let [before, after] = [0, 0];
  for (const line of patch.split("\n").slice(0, -1)) {
    const header = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (header) {
      [before, after] = [Number(header[1]), Number(header[2])];
      hunks.push([]);
    }
    const kind = KINDS[line.charAt(0)] ?? "remark";
    const text = kind === "remark" ? line : line.slice(1);
    hunks.at(-1)?.push({ kind, before, after, text, code: text });
    if (kind === "same" || kind === "removed") before++;
    if (kind === "same" || kind === "added") after++;
  }
  const lines = hunks.flat();
  // A carriage return is worth seeing only where some lines lack it.
  const code = lines.filter((line) => line.kind !== "remark");
  if (code.every(({ text }) => text.endsWith("\r")))
    code.forEach((line) => (line.text = line.text.slice(0, -1)));
  for (const hunk of hunks) {
    for (const kind of ["removed", "added"]) {
      const side = hunk.filter((line) => line.kind === kind || line.kind === "same");
      const painted = coloured(
        path,
        side.map((line) => line.text),
      );
      side.forEach((line, index) => (line.code = painted[index]));
    }
  }
  return lines;
}

/** The lines in two columns: each run of removed ones beside the added ones that follow.
 * @param {Line[]} lines */
export function sideBySide(lines) {
  /** @type {{ left?: Line, right?: Line }[]} */
  const rows = [];
  /** The first row that has a removed line, and no added one yet. */
  let free = 0;
  for (const line of lines) {
    if (line.kind === "removed") rows.push({ left: line });
    else if (line.kind === "added") Object.assign((rows[free++] ??= {}), { right: line });
    else free = rows.push({ left: line, right: line });
  }
  return rows;
}
