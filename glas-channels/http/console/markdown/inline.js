// Markdown within a block: emphasis, code, and the text of links. It reads in one pass.

import { h } from "../dom.js";

/** With this many marks open, further ones are plain text. */
const DEEPEST = 8;

const TOKENS = [
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<ticks>`+)/,
  /(?<picture>!)?\[(?<label>[^[\]\n]*)\]\((?<address>(?:[^()\n]|\([^()\n]*\)){1,2000})\)/,
  /(?<url>https?:\/\/[^\s<>`*]+)/,
  // Names such as `__init__`, `_name_.py`, `docs/_a_` and `self._b_` keep their underscores.
  /(?<name>\b__\w+?__\b|\b_\w+(?=[./(]\w)|(?<=\/|\w\.)_\w+)/,
  /(?<marks>\*+|_+|~+)/,
];
const TOKEN = TOKENS.map(({ source }) => source).join("|");
const SPACE = /\s/;
const PUNCTUATION = /[\p{P}\p{S}]/u;

/**
 * Asterisks that belong to a pattern or a sum. Markdown would take them for emphasis and drop
 * them. Each is tried where the marks begin.
 */
const LITERAL = new RegExp(
  [
    // As in `a*b*c` and `f(x)*y`. Scripts without spaces need emphasis within a word.
    /(?<=[a-z\d)\]])\*+[a-z\d(]/,
    // As in `*.js`.
    /\*\.\w/,
    // As in `src/**/a` and `src/*_test`.
    /(?<=\/)(?:\*+[/_]|\*\w)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "iy",
);

/**
 * Marks that nothing has closed yet, and what has come since.
 * @typedef {{ marks: string, isTwoSided: boolean, content: unknown[] }} Opening
 */

/**
 * @param {string} text
 * @returns {unknown[]}
 */
export function inline(text) {
  /** @type {Opening[]} */
  const open = [{ marks: "", isTwoSided: false, content: [] }];
  const token = new RegExp(TOKEN, "g");
  /** The runs of backticks that occur no more, so that none is looked for twice. */
  const unpaired = new Set();
  let at = 0;
  for (let found; (found = token.exec(text)); at = token.lastIndex) {
    add(open, text.slice(at, found.index));
    const { escaped, ticks, picture, label, address, url, name, marks } = found.groups ?? {};
    LITERAL.lastIndex = found.index;
    if (marks && !LITERAL.test(text)) {
      emphasise(open, marks, text[found.index - 1] ?? " ", text[token.lastIndex] ?? " ");
    } else if (address) {
      add(open, [picture && "Picture: ", inline(label), " ", h("code.address", `(${address})`)]);
    } else if (ticks) {
      const end = unpaired.has(ticks) ? -1 : closingTicks(text, token.lastIndex, ticks);
      if (end < 0) unpaired.add(ticks);
      add(open, end < 0 ? ticks : code(text.slice(token.lastIndex, end)));
      if (end >= 0) token.lastIndex = end + ticks.length;
    } else {
      add(open, escaped ?? url ?? name ?? marks);
    }
  }
  add(open, text.slice(at));
  abandon(open, 0);
  return open[0].content;
}

const code = (/** @type {string} */ text) => h("code", text.replace(/^ (.+) $/s, "$1"));

/** @type {(text: string, from: number, ticks: string) => number} */
function closingTicks(text, from, ticks) {
  const run = /`+/g;
  run.lastIndex = from;
  for (let found; (found = run.exec(text));) if (found[0] === ticks) return found.index;
  return -1;
}

/** @type {(open: Opening[], piece: unknown) => void} */
function add(open, piece) {
  const { content } = open[open.length - 1];
  const last = content.length - 1;
  if (typeof piece === "string" && typeof content[last] === "string") content[last] += piece;
  else content.push(piece);
}

/**
 * Makes plain text of the openings above `kept`.
 * @type {(open: Opening[], kept: number) => void}
 */
function abandon(open, kept) {
  for (const { marks, content } of open.splice(kept + 1)) add(open, [marks, content]);
}

/** @type {(inner: string, outer: string) => boolean} */
const leansOn = (inner, outer) =>
  !SPACE.test(inner) && (!PUNCTUATION.test(inner) || SPACE.test(outer) || PUNCTUATION.test(outer));

/**
 * Closes what a run of marks can close, and opens with the rest.
 * @type {(open: Opening[], run: string, before: string, after: string) => void}
 */
function emphasise(open, run, before, after) {
  let [opens, closes] = [leansOn(after, before), leansOn(before, after)];
  // An underscore within a word, as in snake_case, is a letter.
  if (run[0] === "_" && opens && closes) opens = closes = PUNCTUATION.test(before);
  if (run[0] === "~" ? run.length !== 2 : run.length > 3) opens = closes = false;
  const isTwoSided = opens && closes;
  // In `*a**b**c*`, the second run opens, and does not close the first.
  const fits = (/** @type {Opening} */ it) =>
    it.marks[0] === run[0] &&
    !((isTwoSided || it.isTwoSided) && it.marks.length + run.length === 3);
  let rest = run;
  while (closes && rest) {
    const index = open.findLastIndex(fits);
    if (index < 0) break;
    abandon(open, index);
    const opening = open[index];
    const used = Math.min(2, rest.length, opening.marks.length);
    const element = h(run[0] === "~" ? "s" : used === 2 ? "strong" : "em", opening.content);
    [rest, opening.marks, opening.content] = [rest.slice(used), opening.marks.slice(used), []];
    if (!opening.marks) open.pop();
    add(open, element);
  }
  if (rest && opens && open.length <= DEEPEST) open.push({ marks: rest, isTwoSided, content: [] });
  else add(open, rest);
}
