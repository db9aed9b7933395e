// Colours for source code. It knows each language's comments, strings and keywords, and no grammar.

import { h } from "../dom.js";

const r = String.raw;
const SLASHES = r`//.*|/\*[^]*?(?:\*/|$)`;
const HASH = r`(?<=^|\s)#.*`;
const MARKUP = r`<!--[^]*?(?:-->|$)`;
const DOUBLE = r`"(?:\\.|[^"\\\n])*"`;
const QUOTES = r`${DOUBLE}|'(?:\\.|[^'\\\n])*'`;
/** Where a single quote may also stand alone, as in a lifetime. */
const CHARACTERS = r`${DOUBLE}|'(?:\\[^'\n]{1,9}|[^\\\n])'`;
const BACKTICKS = "`[^`]*`";
const TRIPLE = r`"""[^]*?"""|'''[^]*?'''`;

const SHARED = "if else for while return break continue true false";
const C = `${SHARED} do switch case default const static enum struct class new try catch throw this null void
  import package public private protected final abstract interface extends implements namespace using`;

/** Extensions, comments, strings and keywords. */
const LANGUAGES = [
  [
    "rs",
    SLASHES,
    CHARACTERS,
    `${SHARED} as async await const crate dyn enum fn impl in let loop match mod move mut pub ref self static
    struct super trait type unsafe use where`,
  ],
  [
    "js mjs cjs jsx ts mts tsx vue svelte",
    SLASHES,
    `${QUOTES}|${BACKTICKS}`,
    `${C} as async await delete export finally from function in instanceof let of type typeof undefined var yield`,
  ],
  [
    "go",
    SLASHES,
    `${CHARACTERS}|${BACKTICKS}`,
    `${SHARED} case chan const default defer func go import interface map nil package range select struct switch
    type var`,
  ],
  [
    "c h cc cpp hpp cs java kt swift scala dart php proto zig",
    SLASHES,
    QUOTES,
    `${C} auto bool char double float fun func function include int let long message override sizeof template
    typedef unsigned val var virtual`,
  ],
  [
    "py pyi",
    HASH,
    `${TRIPLE}|${QUOTES}`,
    `${SHARED} and as assert async await class def del elif except False finally from import in is lambda None not
    or pass raise self True try with yield`,
  ],
  [
    "rb ex exs",
    HASH,
    QUOTES,
    `${SHARED} begin case class def defmodule do elsif end ensure module nil require rescue self unless when yield`,
  ],
  [
    "sh bash zsh mk makefile dockerfile",
    HASH,
    QUOTES,
    `${SHARED} case do done elif esac exit export fi function in local then until`,
  ],
  ["json jsonc", SLASHES, DOUBLE, "true false null"],
  ["yaml yml toml ini tf", HASH, r`(?<!\w)(?:${QUOTES})`, "true false null"],
  ["css scss", r`/\*[^]*?(?:\*/|$)`, QUOTES, "important media import"],
  ["html xml svg", MARKUP, r`(?<==)(?:${QUOTES})`, r`(?<=</?)[\w:-]+`],
  [
    "sql",
    r`--.*|/\*[^]*?(?:\*/|$)`,
    QUOTES,
    `ALTER AND AS BY CREATE DELETE DROP FROM GROUP INDEX INSERT INTO JOIN KEY NOT NULL ON OR ORDER PRIMARY SELECT
    SET TABLE UPDATE VALUES WHERE`,
  ],
];

const PATTERNS = new Map(
  LANGUAGES.flatMap(([extensions = "", comment, string, keywords = ""]) => {
    const kinds = [
      `(?<comment>${comment})`,
      `(?<string>${string})`,
      r`\b(?<keyword>${keywords.split(/\s+/).join("|")})\b`,
      r`\b(?<number>\d[\w.]*)`,
      r`\b(?<type>[A-Z]\w*)`,
      r`\b(?<call>\w+)(?=!?\()`,
    ];
    const pattern = new RegExp(kinds.join("|"), "g");
    return extensions.split(" ").map((extension) => [extension, pattern]);
  }),
);

/** A line that is longer was not written by hand, and could take a pattern too long. */
const MAX_LINE = 1000;

/**
 * Consecutive lines of a file, each in its colours. They are read together, since a comment may span them.
 * @param {string} path @param {string[]} lines @returns {Child[]}
 */
export function coloured(path, lines) {
  const pattern = PATTERNS.get(path.split(/[./]/).at(-1)?.toLowerCase() ?? "");
  if (!pattern || lines.some((line) => line.length > MAX_LINE)) return lines;
  const text = lines.join("\n");
  /** @type {Child[][]} */
  const painted = [[]];
  const add = (/** @type {string} */ piece, /** @type {string | undefined} */ kind) =>
    piece.split("\n").forEach((part, index) => {
      if (index > 0) painted.push([]);
      if (part) painted.at(-1)?.push(kind ? h("span", { class: kind }, part) : part);
    });
  let end = 0;
  for (const { 0: token, index, groups = {} } of text.matchAll(pattern)) {
    add(text.slice(end, index), undefined);
    add(
      token,
      Object.keys(groups).find((kind) => groups[kind]),
    );
    end = index + token.length;
  }
  add(text.slice(end), undefined);
  return painted;
}
