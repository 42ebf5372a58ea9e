// What a command printed, made fit to read. Controls that are left become marked escapes.

import { h } from "../dom.js";
import { lazyDetails, save, whole } from "../widgets.js";

const ESCAPE = "\u001b";
/** Colours and weights, erasing a line, and hiding the cursor. */
const STYLE = new RegExp(`${ESCAPE}(?:\\[[0-9;:]*m|\\[[012]?K|\\[\\?25[hl]|\\(B)`, "g");
const TO_LINE_START = new RegExp(`${ESCAPE}\\[[01]?G`, "g");
const GLANCE_CHARACTERS = 200;
const LONG = 20_000;
/** With more lines than this, a text scrolls in its own box. */
const TALL = 100;

/**
 * Without colours, and with only the last of what was written over each line.
 * @param {string} text
 */
export function clean(text) {
  const lines = text.replace(STYLE, "").replace(TO_LINE_START, "\r").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

/**
 * The last lines of a text, and how many it has. A very long line counts as several.
 * @param {string} text
 * @param {number} most
 */
export function lastLines(text, most) {
  const lines = text.trimEnd().split("\n");
  const last = lines.slice(-most).join("\n");
  const start = whole(last, Math.max(0, last.length - most * GLANCE_CHARACTERS));
  return {
    text: start > 0 ? `…${last.slice(start)}` : last,
    total: lines.length,
    isCut: start > 0 || lines.length > most,
  };
}

/**
 * As `lastLines`, for a text that lacks its end.
 * @param {string} text
 * @param {number} most
 */
export function firstLines(text, most) {
  const lines = text.trimEnd().split("\n");
  const first = lines.slice(0, most).join("\n");
  const end = whole(first, Math.min(first.length, most * GLANCE_CHARACTERS));
  return {
    text: end < first.length ? `${first.slice(0, end)}…` : first,
    total: lines.length,
    isCut: end < first.length || lines.length > most,
  };
}

/**
 * All of a text is drawn, so that the browser can search it.
 * @param {string} text
 * @param {boolean} fromTheEnd Whether a box that scrolls opens at its end.
 */
function box(text, fromTheEnd) {
  if (text.length <= LONG && text.split("\n").length <= TALL) return h("pre.output", text);
  const element = h("pre.output.tall", { tabindex: "0" }, text);
  // It cannot scroll until it is laid out.
  const laidOut = new ResizeObserver(() => {
    if (!element.scrollHeight) return;
    element.scrollTop = element.scrollHeight;
    laidOut.disconnect();
    // The page moves to show that end, unless the reader is elsewhere on it.
    const { top } = element.getBoundingClientRect();
    if (top > 0 && top < innerHeight) element.scrollIntoView({ block: "nearest" });
  });
  if (fromTheEnd) laidOut.observe(element);
  return element;
}

/**
 * All of a text. What a command printed opens at its end, since that tells how it went.
 * @param {string} raw
 * @param {boolean} isPrinted Whether a command printed it.
 */
export function wholeOutput(raw, isPrinted) {
  const text = isPrinted ? clean(raw) : raw.replaceAll("\r\n", "\n");
  const download = () => save(new Blob([raw], { type: "text/plain" }), "output.txt");
  return [
    box(text.trimEnd(), isPrinted),
    text.length > LONG && h("div", h("button", { onclick: download }, "Download all of it")),
    isPrinted &&
      text !== raw &&
      lazyDetails("details.further", "With its colour codes and overwritten text", () =>
        box(raw, true),
      ),
  ];
}
