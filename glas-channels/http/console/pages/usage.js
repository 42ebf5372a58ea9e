// Tokens and cost, added up: a chart, and its table. What it covers is in the address.

import { get, query } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { afterClicks, chosen, fieldsOf, followForm, inFormTerms, timeZone } from "../filters.js";
import { actor as actorName, count, number } from "../format.js";
import { every } from "../live.js";
import { bars, columns, dayName, MEASURES } from "../usage/chart.js";
import { allTokens, caveats, cost, tokens } from "../usage/figures.js";
import { empty, heading, paged, problem } from "../widgets.js";

/** @typedef {import("../usage/figures.js").Totals} Totals */
/** @typedef {import("../usage/chart.js").Row} Row */
/** @typedef {{ by: string, since: string, until: string | null, rows: Row[], total: Totals }} Report */
/** @typedef {Record<string, string>} Filter */

/** @type {Record<string, string>} */
const GROUPINGS = { day: "Day", actor: "Actor", repo: "Repo", profile: "Profile", model: "Model" };
const PERIODS = [7, 30, 90];
const ROWS = 50;

/**
 * The browser's date at `time`, less some days.
 * @param {number} time
 */
function localDay(time, daysBefore = 0) {
  const date = new Date(time);
  const day = Date.UTC(date.getFullYear(), date.getMonth(), date.getDate() - daysBefore);
  return new Date(day).toISOString().slice(0, 10);
}

/** @param {{ me: import("../access.js").Me, search: URLSearchParams, signal: AbortSignal }} context */
export async function usagePage({ me, search, signal }) {
  if (!search.has("since") && !search.has("until")) search.set("since", localDay(Date.now(), 6));
  const fields = fieldsOf(search);
  const form = h(
    "form.filters",
    { role: "search", "aria-label": "Filters" },
    fields.select("By", "by", Object.entries(GROUPINGS)),
    fields.select("Chart", "chart", [
      ["", "Cost"],
      ["tokens", "Tokens"],
    ]),
    fields.dates(),
    fields.repo(),
    me.operator && fields.actor(),
  );
  const [view, clicks] = [h("div.usage"), afterClicks(signal)];
  let [filter, looks, drawn] = [chosen(form), 0, ""];

  /** Gives the new report, if there is one. */
  async function update() {
    const look = ++looks;
    const { by, since, until, repo, actor } = filter;
    const address = query("usage", { by, since, until, repo, actor, time_zone: timeZone });
    const answer = await get(address, {}).catch((error) => ({ error }));
    await clicks();
    if (look !== looks || signal.aborted) return;
    // The frame tells of a server that is away, and a page that is drawn anew loses the focus.
    const state = JSON.stringify([filter, answer.rows, answer.error?.message]);
    if (state === drawn || (answer.error?.code === "unreachable" && drawn)) return;
    drawn = state;
    // The list of runs would also have an operator's runs in this actor's sessions.
    const counted = me.operator ? filter : { ...filter, actor: actorName(me.actor) };
    fill(view, answer.error ? problem(inFormTerms(answer.error), null) : content(answer, counted));
    return answer.total && /** @type {Report} */ (answer);
  }

  followForm(form, "#/usage", signal, async (values) => {
    filter = values;
    const report = await update();
    if (report) announce(`${count(report.total.runs, "run")}, cost ${cost(report.total)}`);
  });
  /** @param {number} days */
  function period(days) {
    function onclick() {
      form.elements.since.value = localDay(Date.now(), days - 1);
      form.elements.until.value = "";
      form.dispatchEvent(new Event("change"));
    }
    return h("button", { type: "button", onclick }, `${days} days`);
  }
  await update();
  every(30_000, signal, update);
  const whose = me.operator ? "All runs count" : "Your own runs count";
  const lead = `${whose}, each on the day it started in ${timeZone}.`;
  const periods = h("div.row", { role: "group", "aria-label": "The last" }, PERIODS.map(period));
  return [heading("Usage", lead, periods), form, view];
}

/**
 * @param {Report} report
 * @param {Filter} filter
 */
function content({ by, since, until, rows: given, total }, filter) {
  if (!given.length) return empty("No run matches.", h("p", "Try other dates or filters."));
  const name = (/** @type {string | null} */ key) =>
    key === null ? `(no ${by})` : by === "day" ? dayName(key) : key;
  const rows = given.map((row) => ({ ...row, name: name(row.key) }));
  const first = localDay(Date.parse(since));
  // The server's clock may be ahead of the browser's.
  const ends = [localDay(Date.now()), by === "day" ? `${rows.at(-1)?.key}` : first];
  const last = until ? localDay(Date.parse(until) - 1) : ends.sort()[1];
  const hasNoCost = !total.cost_usd && allTokens(total) > 0;
  const measure = filter.chart === "tokens" || hasNoCost ? MEASURES.tokens : MEASURES.cost;
  const sums = [
    ["Cost", cost(total)],
    ["Runs", number(total.runs)],
    ["Input tokens", tokens(total, total.input_tokens)],
    ["Output tokens", tokens(total, total.output_tokens)],
  ];
  const notes = caveats(total);
  if (hasNoCost && filter.chart !== "tokens")
    notes.push("With no cost to show, the chart has tokens.");
  return [
    h(
      "dl.sums",
      sums.map(([what, value]) => h("div.card", h("dt.muted", what), h("dd", value))),
    ),
    by === "day" ? columns(rows, measure, first, last) : bars(rows, measure, by),
    table(by, rows, total, { ...filter, since: first }),
    h(
      "ul.caveats.muted",
      notes.map((note) => h("li", note)),
    ),
  ];
}

/**
 * @param {string} by
 * @param {Row[]} rows
 * @param {Totals} total
 * @param {Filter} filter
 */
function table(by, rows, total, { since, until, repo, actor }) {
  /** @type {(name: unknown, usage: Totals) => HTMLElement} */
  const line = (name, usage) => {
    const counts = [usage.input_tokens, usage.cached_tokens, usage.output_tokens];
    const cells = [cost(usage), number(usage.runs), ...counts.map((n) => tokens(usage, n))];
    return h(
      "tr",
      h("th", { scope: "row" }, name),
      cells.map((cell) => h("td", cell)),
    );
  };
  /** @param {Row} row */
  function link({ key, name }) {
    if (key === null || by === "model") return name;
    const own = by === "day" ? { since: key, until: key } : { [by]: key };
    const href = query("#/runs", { since, until, repo, actor, ...own, subagents: "yes" });
    return h("a", { href }, name);
  }
  const [body, more] = paged(
    h("tbody"),
    { total: rows.length, size: ROWS, noun: "row" },
    (/** @type {number} */ start, /** @type {number} */ end) =>
      rows.slice(start, end).map((row) => line(link(row), row)),
  );
  const header = [GROUPINGS[by], "Cost", "Runs", "Input", "Cached", "Output"];
  const title = `Usage by ${by}`;
  // It scrolls sideways on a phone, so the keyboard must reach it.
  return h(
    "div.card.figures",
    { role: "region", "aria-label": title, tabindex: "0" },
    h(
      "table",
      h("caption.unseen", title),
      h(
        "thead",
        h(
          "tr",
          header.map((name) => h("th", { scope: "col" }, name)),
        ),
      ),
      body,
      h("tfoot", line("Total", total)),
    ),
    more,
  );
}
