// Bar charts of usage. Each is a picture with a description, and its figures are in the table.

import { h } from "../dom.js";
import { count, money, number } from "../format.js";
import { allTokens, cost, tokens } from "./figures.js";

/** @typedef {import("./figures.js").Totals} Totals */
/** @typedef {Totals & { key: string | null, name: string }} Row */
/**
 * @typedef {object} Measure
 * @property {string} name
 * @property {(usage: Totals) => number} of
 * @property {(usage: Totals) => string} text
 * @property {(usage: Totals) => boolean} hasGap Whether some use is missing from it.
 * @property {(value: number) => string} tick
 */

const DAY = 86_400_000;
const MOST_BARS = 12;
/** A longer period has a column for each week, or for as many weeks as it takes. */
const MOST_COLUMNS = 120;
const SHORT = new Intl.NumberFormat("en", { notation: "compact" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

/** @type {Record<string, Measure>} */
export const MEASURES = {
  cost: {
    name: "Cost",
    of: (usage) => usage.cost_usd ?? 0,
    text: cost,
    hasGap: (usage) => usage.unpriced_runs + usage.unknown_runs > 0,
    tick: (value) => (value >= 0.01 ? `$${value.toFixed(value % 1 ? 2 : 0)}` : money(value)),
  },
  tokens: {
    name: "Tokens",
    of: allTokens,
    text: (usage) => tokens(usage, allTokens(usage)),
    hasGap: (usage) => usage.unknown_runs > 0,
    tick: (value) => SHORT.format(value),
  },
};

/**
 * A date such as `2026-03-29` in the reader's words. It is reckoned in UTC, where all days are
 * of one length.
 * @param {string | number} day
 */
export const dayName = (day) => DATE.format(new Date(day));

/**
 * A bar for each of the largest rows.
 * @param {Row[]} rows
 * @param {Measure} measure
 * @param {string} by
 */
export function bars(rows, measure, by) {
  const shown = rows.toSorted((a, b) => measure.of(b) - measure.of(a)).slice(0, MOST_BARS);
  const most = measure.of(shown[0]);
  const line = (/** @type {Row} */ row) => [
    h("span.name", { title: row.name }, row.name),
    h("span.amount", measure.text(row)),
    h("span.track", mark(measure.of(row), most), measure.hasGap(row) && h("span.gap")),
  ];
  const part =
    shown.length < rows.length ? `, the largest ${MOST_BARS} of ${number(rows.length)}` : "";
  const title = `${measure.name} by ${by}${part}`;
  return figure(title, "div.bars", shown.map(line), shown, measure);
}

/**
 * A column for each day from `first` to `last`, those without a run too.
 * @param {Row[]} rows
 * @param {Measure} measure
 * @param {string} first
 * @param {string} last
 */
export function columns(rows, measure, first, last) {
  const start = Date.parse(first);
  const days = (Date.parse(last) - start) / DAY + 1;
  const step = days > MOST_COLUMNS ? 7 * Math.ceil(days / 7 / MOST_COLUMNS) : 1;
  /** @type {Row[][]} */
  const slots = Array.from({ length: Math.ceil(days / step) }, () => []);
  for (const row of rows)
    slots[Math.floor((Date.parse(`${row.key}`) - start) / DAY / step)]?.push(row);
  const heights = slots.map((slot) => slot.reduce((sum, row) => sum + measure.of(row), 0));
  const top = roundUp(Math.max(...heights));
  /** @type {(slot: Row[], index: number) => HTMLElement} */
  const column = (slot, index) =>
    h(
      "span.column",
      { title: slot.map((row) => `${row.name}: ${measure.text(row)}`).join("\n") || null },
      mark(heights[index], top),
      slot.some(measure.hasGap) && h("span.gap"),
    );
  const ticks = top ? [measure.tick(top), measure.tick(top / 2), "0"] : [];
  const content = [
    h(
      "div.ticks",
      ticks.map((tick) => h("span", tick)),
    ),
    h("div.plot", slots.map(column)),
    h("div.dates", h("span", dayName(first)), days > 1 && h("span", dayName(last))),
  ];
  const title =
    step > 1 ? `${measure.name} for each ${count(step, "day")}` : `${measure.name} by day`;
  return figure(title, "div.columns", content, rows, measure);
}

/**
 * @param {string} title
 * @param {string} selector
 * @param {unknown[]} content
 * @param {Row[]} rows
 * @param {Measure} measure
 */
function figure(title, selector, content, rows, measure) {
  const largest = rows.reduce((a, b) => (measure.of(b) > measure.of(a) ? b : a));
  const peak = measure.of(largest)
    ? ` The largest is ${largest.name}: ${measure.text(largest)}.`
    : "";
  const description = `${title}.${peak} The table has every figure.`;
  return h(
    "figure.card.chart",
    h("figcaption", h("h2", title)),
    h(selector, { role: "img", "aria-label": description }, content),
    rows.some(measure.hasGap) &&
      h("p.legend.muted", h("span.gap"), "There was more use, of an amount that is not known."),
  );
}

/**
 * A bar for `value`. The policy allows no `style` attribute, but a script may set a property.
 * @param {number} value
 * @param {number} whole
 */
function mark(value, whole) {
  if (!value) return null;
  const element = h("span.mark");
  element.style.setProperty("--share", `${(100 * value) / whole}%`);
  return element;
}

/**
 * The least round number that is not below `value`, and whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([2, 4, 6, 8].find((factor) => factor * unit >= value) ?? 10);
}
