// An agent's Markdown as elements. No part of it becomes a link, a picture or an attribute, and
// none is hidden: what is not understood, such as HTML, stays as the text that it is.

import { h } from "./dom.js";
import { blocks, closesFence, openingFence } from "./markdown/blocks.js";
import { paged, whole } from "./widgets.js";

/** The most characters that are drawn at once. */
const PART = 20_000;

/**
 * Markdown of any length, a part at a time.
 * @param {string} text
 */
export function markdown(text) {
  const all = parts(text);
  const render = (/** @type {number} */ index) => [h("div", blocks(all[index]))];
  return paged(h("div.markdown"), { total: all.length, size: 1, noun: "part" }, render);
}

/**
 * The latest part of a text that is still arriving.
 * @param {string} text
 */
export const latestMarkdown = (text) =>
  h("div.markdown", h("div", blocks(parts(text).pop() ?? [])));

/**
 * The lines of each part. A part ends at an empty line if it can, and a fence goes on in the next.
 * @param {string} text
 */
function parts(text) {
  /** @type {string[][]} */
  const all = [[]];
  let size = 0;
  /** @type {ReturnType<typeof openingFence>} */
  let fence = null;
  for (const line of text.replace(/^\ufeff/, "").split(/\r?\n/)) {
    for (let start = 0; start === 0 || start < line.length; start += PART) {
      const piece = line.slice(whole(line, start), whole(line, start + PART));
      const isBreak = !fence && !piece && size > 0.8 * PART;
      if (size > 0 && (isBreak || size + piece.length > PART)) {
        all.push(fence ? [" ".repeat(Math.min(3, fence.indent)) + fence.marks] : []);
        size = 0;
      }
      all[all.length - 1].push(piece);
      size += piece.length + 1;
    }
    fence = fence ? (closesFence(line, fence) ? null : fence) : openingFence(line);
  }
  return all;
}
