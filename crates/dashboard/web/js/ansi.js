// A terminal's colours. Every other escape stays text.

import { h } from "./dom.js";

// eslint-disable-next-line no-control-regex -- It is the escape character that is looked for.
const STYLE = /(\x1b\[[\d;]*m)/;
/** The style sheet has a shade of each that can be read on the page, so that no text can hide. */
const COLOURS = ["grey", "red", "green", "yellow", "blue", "magenta", "cyan", "plain"];

/** @typedef {{ ink?: string, paper?: string, weight?: string, slant?: string, line?: string }} Style */

/** @type {Record<number, Style>} */
const CODES = {
  0: { ink: "", paper: "", weight: "", slant: "", line: "" },
  1: { weight: "bold" },
  2: { weight: "faint" },
  3: { slant: "italic" },
  4: { line: "underline" },
  22: { weight: "" },
  23: { slant: "" },
  24: { line: "" },
  39: { ink: "" },
  49: { paper: "" },
};

/** The nearest of the eight colours. @param {number[]} levels Of red, green and blue. */
function nearest(levels) {
  const [low, high] = [Math.min(...levels), Math.max(...levels)];
  if (high - low <= high / 5) return 0;
  return levels.reduce((sum, level, index) => sum + (level > (low + high) / 2 ? 1 << index : 0), 0);
}

/** Takes the codes that follow 38 or 48. @param {number[]} codes */
function extendedColour(codes) {
  if (codes.shift() === 2) return nearest(codes.splice(0, 3));
  const number = codes.shift() ?? 0;
  if (number < 16) return number % 8;
  return number < 232 ? nearest([36, 6, 1].map((step) => Math.floor((number - 16) / step) % 6)) : 0;
}

/** What a sequence changes, unless it asks for something else too. @param {string} sequence */
function changes(sequence) {
  const codes = sequence.slice(2, -1).split(";").map(Number);
  /** @type {Style} */
  const style = {};
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const [tens, units] = [Math.floor(code / 10), code % 10];
    if (CODES[code]) Object.assign(style, CODES[code]);
    else if (![3, 4, 9, 10].includes(tens) || units > (tens < 5 ? 8 : 7)) return undefined;
    else {
      const colour = COLOURS[units === 8 ? extendedColour(codes) : units];
      Object.assign(style, tens % 3 ? { paper: `on-${colour}` } : { ink: colour });
    }
  }
  return style;
}

/** Paints consecutive pieces of output. A colour lasts from one to the next. */
export class Brush {
  /** @type {Style} */
  #style = {};

  /** @param {string} text @returns {Child} */
  paint(text) {
    return text.split(STYLE).map((part, index) => {
      const changed = index % 2 ? changes(part) : undefined;
      Object.assign(this.#style, changed);
      if (changed || !part) return undefined;
      const classes = Object.values(this.#style).filter(Boolean);
      return classes.length ? h("span.ansi", { class: classes.join(" ") }, part) : part;
    });
  }
}
