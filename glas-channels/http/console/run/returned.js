// What one call gave back and changed: at a glance, and in full.

import { briefDiff, diff } from "../diff.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { markdown } from "../markdown.js";
import { lazyDetails } from "../widgets.js";
import { clean, firstLines, lastLines, wholeOutput } from "./output.js";
import { digestOf } from "./results.js";
import { stateOf } from "./state.js";
import { isCommand, isWorthAGlance } from "./verbs.js";

const LINES = { running: 8, done: 5, failed: 20 };
/** What Glas's own shell tells the model after a long output. Only its status can follow. */
const CUT_ADVICE = /\n\[The output was cut\..*(?=(?:\n\[.*\])?$)/;

/** @typedef {import("./state.js").Call} Call */
/** @typedef {import("./results.js").Results} Results */
/**
 * A text; null if it is not kept, undefined while it is fetched, and false if there is none.
 * @typedef {string | null | undefined | false} Text
 */
/**
 * Something to show, which need not be drawn again while its `inputs` stay the same.
 * @typedef {{ inputs: unknown[], draw: () => unknown }} Showing
 */

/** Whether what an outside agent's tool gave is kept apart from what its model was given. */
const hasBareOutput = (/** @type {Call} */ call) =>
  Boolean(call.finished?.reported_by_agent && digestOf(call, "output"));

/**
 * What the model was given, or what a call had printed when it was cut off.
 * @type {(call: Call, results: Results) => Text}
 */
function resultOf(call, results) {
  const part = digestOf(call, "result") ? "result" : "output";
  if (!digestOf(call, part)) return false;
  // An event has an outside agent's output in place of its result.
  const heard = part === "result" && hasBareOutput(call) ? undefined : results.heard(call);
  // The result of a call that Glas performs always fits an event.
  const fits = part === "result" && call.finished && !call.finished.reported_by_agent;
  if (heard && (fits || !heard.is_cut)) return heard.text;
  const kept = results.kept(call, part);
  return kept ?? heard?.text ?? kept;
}

/**
 * The text with the true last lines, which an outside agent may keep from its model.
 * @type {(call: Call, results: Results) => Text}
 */
function endOf(call, results) {
  if (hasBareOutput(call)) return results.heard(call)?.text ?? results.kept(call, "output");
  const result = resultOf(call, results);
  return result && digestOf(call, "output") ? result.replace(CUT_ADVICE, "") : result;
}

/** @type {(call: Call) => unknown} */
function lostEnd(call) {
  const isAllLost = !digestOf(call, "result") && !digestOf(call, "output");
  const lost = isAllLost ? "Its output" : "The end of its output";
  return call.finished?.output_end_lost && h("p.absent.warn", `${lost} was not kept.`);
}

/** @type {(call: Call, results: Results) => Text} */
function diffOf(call, results) {
  if (!digestOf(call, "diff")) return false;
  const heard = results.heard(call);
  if (heard?.diff && !heard.is_cut) return heard.diff;
  const kept = results.kept(call, "diff");
  return kept === null ? heard?.diff || null : kept;
}

/** @type {(text: Text, noun: string, results: Results) => unknown} */
function absence(text, noun, { error }) {
  if (text === null) return h("p.absent.muted", `Its ${noun} was not kept, or is kept no longer.`);
  if (text !== undefined) return null;
  if (error) return h("p.absent.bad", `Its ${noun} did not load: ${error.message}.`);
  return h("p.absent.muted.loading", `Loading its ${noun}…`);
}

const nounOf = (/** @type {Call} */ call) => (isCommand(call.decided) ? "output" : "result");

/** @type {(call: Call, results: Results) => Showing} */
function running(call, results) {
  const tail = stateOf(call) === "running" && results.tail(call);
  return {
    inputs: [tail],
    draw: () => tail && h("pre.output", lastLines(clean(tail), LINES.running).text),
  };
}

/**
 * The last lines, more of them after a failure, and the start of the diff.
 * @param {Call} call
 * @param {Results} results
 * @param {() => void} open Shows all of it.
 * @returns {Showing}
 */
export function glance(call, results, open) {
  const state = stateOf(call);
  if (!call.finished && state !== "unasked") return running(call, results);
  const wentWrong = ["failed", "cut_off", "rolled_back"].includes(state);
  const hasRun = state === "done" || state === "unasked";
  const text = (wentWrong || (hasRun && isWorthAGlance(call.decided))) && endOf(call, results);
  const patch = diffOf(call, results);
  const more = (/** @type {string} */ words) => h("button.plain.opener", { onclick: open }, words);

  function draw() {
    const someLines = call.finished?.output_end_lost ? firstLines : lastLines;
    const last = text && someLines(clean(text), state === "failed" ? LINES.failed : LINES.done);
    const brief = patch && briefDiff(patch);
    const isFuller = hasBareOutput(call)
      ? results.heard(call)?.is_cut
      : Boolean(digestOf(call, "output"));
    return [
      absence(text, nounOf(call), results),
      last && h("pre.output", last.text),
      lostEnd(call),
      last &&
        (last.isCut || isFuller) &&
        more(`Show all ${isFuller || last.total < 2 ? "of it" : count(last.total, "line")}`),
      absence(patch, "diff", results),
      brief && [brief.element, brief.isCut && more("Show the whole diff")],
    ];
  }
  return { inputs: [state, text, patch, failure([text, patch], results)], draw };
}

/** @type {(call: Call, results: Results) => Showing} */
export function everything(call, results) {
  if (!call.finished && stateOf(call) !== "unasked") return running(call, results);
  const [result, patch] = [resultOf(call, results), diffOf(call, results)];
  const hasBoth = Boolean(digestOf(call, "result") && digestOf(call, "output"));
  const fuller = hasBoth && results.kept(call, "output");
  const isPrinted = isCommand(call.decided);
  const isReport = call.decided.tool === "task" && stateOf(call) === "done";

  function draw() {
    const text = typeof fuller === "string" ? fuller : result;
    return [
      absence(text, nounOf(call), results),
      text && (isReport ? markdown(text) : wholeOutput(text, isPrinted)),
      lostEnd(call),
      result && absence(fuller, "fuller output", results),
      typeof fuller === "string" &&
        result &&
        lazyDetails("details.further", "What the model was given", () =>
          wholeOutput(result, isPrinted),
        ),
      absence(patch, "diff", results),
      patch && diff(patch),
    ];
  }
  return { inputs: [result, fuller, patch, failure([result, fuller, patch], results)], draw };
}

/** @type {(texts: Text[], results: Results) => unknown} */
const failure = (texts, { error }) => texts.includes(undefined) && error?.message;
