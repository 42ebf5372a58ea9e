// Markdown's blocks: headings, paragraphs, lists, quotes, code and tables.

import { h } from "../dom.js";
import { inline } from "./inline.js";

/** Below this many lists and quotes, the rest is plain text. */
const DEEPEST = 8;

const FENCE = /^( {0,3})(`{3,80}(?!`)|~{3,80})(.*)$/s;
const HEADING = /^ {0,3}(#{1,6})[ \t]+(\S.*)$/s;
const UNDERLINE = /^ {0,3}(=+|-+)[ \t]*$/;
const RULER = /^ {0,3}([-*_])(?:[ \t]*\1){2,}[ \t]*$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})(?:[-*+]|(\d{1,9})[.)])(?: {1,3}(?! )|[ \t]|$)/;
const INDENTED = /^(?: {4}|\t)/;
const TASK = /^\[([ xX])\] /;

/** @typedef {{ indent: number, marks: string, label: string }} Fence */
/**
 * Reads the block that begins at a line, if it is of its kind. It gives the line after it too.
 * @typedef {(lines: string[], at: number, depth: number) => [unknown, number] | null} Reader
 */

/**
 * @param {string[]} lines
 * @returns {unknown[]}
 */
export function blocks(lines, depth = 0) {
  if (depth > DEEPEST) return [h("p", lines.join("\n"))];
  const made = [];
  for (let at = 0; at < lines.length;) {
    if (isBlank(lines[at])) {
      at += 1;
      continue;
    }
    let read = null;
    for (const reader of READERS) read ??= reader(lines, at, depth);
    const [block, next] = read ?? paragraph(lines, at);
    made.push(block);
    at = next;
  }
  return made;
}

/**
 * @param {string} line
 * @returns {Fence | null}
 */
export function openingFence(line) {
  const [, indent, marks, label] = FENCE.exec(line) ?? [];
  if (!marks || (marks.startsWith("`") && label.includes("`"))) return null;
  return { indent: indent.length, marks, label: label.trim() };
}

/**
 * @param {string} line
 * @param {Fence} fence
 */
export function closesFence(line, { marks }) {
  const found = openingFence(line);
  return Boolean(found && !found.label && found.marks.startsWith(marks));
}

const isBlank = (/** @type {string} */ line) => !/[^ \t]/.test(line);
const indentOf = (/** @type {string} */ line) => line.search(/[^ ]|$/);

/** @type {(line: string, most: number) => string} */
const outdent = (line, most) => line.slice(Math.min(most, indentOf(line)));

/** @type {(lines: string[], from: number, holds: (line: string, at: number) => unknown) => number} */
function endOf(lines, from, holds) {
  let end = from;
  while (end < lines.length && holds(lines[end], end)) end += 1;
  return end;
}

/** @type {(lines: string[], at: number) => boolean} */
const endsParagraph = (lines, at) =>
  isBlank(lines[at]) ||
  [HEADING, RULER, QUOTE, ITEM].some((start) => start.test(lines[at])) ||
  Boolean(openingFence(lines[at]) ?? alignments(lines, at));

/**
 * The page's own headings take the first two levels.
 * @type {(level: number, text: string) => unknown}
 */
const title = (level, text) => h(`h${Math.min(6, level + 2)}`, inline(text));

/** @type {(lines: string[], at: number) => [unknown, number]} */
function paragraph(lines, at) {
  const end = endOf(
    lines,
    at + 1,
    (line, it) => !UNDERLINE.test(line) && !endsParagraph(lines, it),
  );
  const text = lines.slice(at, end).join("\n");
  const underline = UNDERLINE.exec(lines[end] ?? "");
  if (underline) return [title(underline[1].startsWith("=") ? 1 : 2, text), end + 1];
  return [h("p", inline(text)), end];
}

/** @type {Reader} */
function heading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]) ?? [];
  return marks ? [title(marks.length, text.trimEnd().replace(/ #{1,6}$/, "")), at + 1] : null;
}

/** @type {Reader} */
const ruler = (lines, at) => (RULER.test(lines[at]) ? [h("hr"), at + 1] : null);

/** @type {Reader} */
function fenced(lines, at) {
  const fence = openingFence(lines[at]);
  if (!fence) return null;
  const end = endOf(lines, at + 1, (line) => !closesFence(line, fence));
  const code = lines.slice(at + 1, end).map((line) => outdent(line, fence.indent));
  return [h("pre", fence.label && h("small.muted", fence.label), code.join("\n")), end + 1];
}

/** @type {Reader} */
function indented(lines, at) {
  const end = endOf(lines, at, (line) => INDENTED.test(line) || isBlank(line));
  if (end === at) return null;
  const code = lines.slice(at, end).map((line) => line.replace(INDENTED, ""));
  return [h("pre", code.join("\n").trimEnd()), end];
}

/** @type {Reader} */
function quote(lines, at, depth) {
  const end = endOf(lines, at, (line) => QUOTE.test(line));
  if (end === at) return null;
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return [h("blockquote", blocks(inner, depth + 1)), end];
}

/** @type {Reader} */
function list(lines, start, depth) {
  const first = ITEM.exec(lines[start]);
  if (!first) return null;
  const items = [];
  let at = start;
  while (at < lines.length) {
    const item = ITEM.exec(lines[at]);
    if (!item || !item[2] !== !first[2] || RULER.test(lines[at])) break;
    // Models often indent by two spaces under a number too.
    const belongs = (/** @type {string} */ line, /** @type {number} */ it) =>
      isBlank(line) ||
      line.startsWith("\t") ||
      indentOf(line) >= item[1].length + 2 ||
      (!isBlank(lines[it - 1]) && !endsParagraph(lines, it));
    const end = endOf(lines, at + 1, belongs);
    const head = lines[at]
      .slice(item[0].length)
      .replace(TASK, (_, tick) => (tick === " " ? "☐ " : "☑ "));
    const rest = lines
      .slice(at + 1, end)
      .map((line) => (line.startsWith("\t") ? line.slice(1) : outdent(line, item[0].length)));
    items.push(h("li", blocks([head, ...rest], depth + 1)));
    at = end;
  }
  return [first[2] ? h("ol", { start: Number(first[2]) }, items) : h("ul", items), at];
}

const cells = (/** @type {string} */ line) =>
  line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim().replaceAll("\\|", "|"));

/**
 * Each column's class, if a table begins at this line.
 * @type {(lines: string[], at: number) => string[] | null}
 */
function alignments(lines, at) {
  if (!lines[at].includes("|") || !lines[at + 1]?.includes("|")) return null;
  const marks = cells(lines[at + 1]);
  if (!marks.every((mark) => /^:?-+:?$/.test(mark))) return null;
  if (marks.length !== cells(lines[at]).length) return null;
  return marks.map((mark) => (mark.endsWith(":") ? (mark[0] === ":" ? ".center" : ".end") : ""));
}

/** @type {Reader} */
function table(lines, at) {
  const classes = alignments(lines, at);
  if (!classes) return null;
  const end = endOf(lines, at + 2, (line) => line.includes("|"));
  // A row has the cells that it was written with: none is dropped, and none added.
  const row = (/** @type {string} */ tag, /** @type {string} */ line) =>
    h(
      "tr",
      cells(line).map((cell, column) => h(`${tag}${classes[column] ?? ""}`, inline(cell))),
    );
  const body = lines.slice(at + 2, end).map((line) => row("td", line));
  return [h("div.table", h("table", h("thead", row("th", lines[at])), h("tbody", body))), end];
}

const READERS = [indented, fenced, heading, ruler, quote, list, table];
