// One tool call: how it stands and what it gave back at a glance, and the rest when it is opened.

import { settlement } from "../approval.js";
import { fill, h, refresh } from "../dom.js";
import { count, date, duration, json, preview } from "../format.js";
import { badge, facts, lazyDetails, longText, rule, runLink, whole } from "../widgets.js";
import { rollBack } from "./journal.js";
import { everything, glance } from "./returned.js";
import { lookOf, stateOf } from "./state.js";
import { wording, writing } from "./verbs.js";

/** The most of a command that its line shows if it was not simply allowed. */
const UNCUT = 20_000;
const LISTED = 50;
const STATUS = {
  ok: "Ended",
  error: "Failed",
  denied: "Did not run",
  unknown: "Unknown: it may have run, wholly or in part",
};

/**
 * `view` has the `results`, and tells whether the run has `ended`, which calls are `undone`, and
 * the session's `next` run.
 */
export function callRow(call, view) {
  const [brief, full, about] = [h("div.stack.glance"), h("div.stack"), h("div.stack")];
  const disclosure = lazyDetails("details", null, () => [
    full,
    argumentList(call.decided.arguments),
    about,
  ]);
  const written = h("div.glance", writing(call.decided));
  const drawn = new Map();

  function show(element, { inputs, draw }) {
    const before = drawn.get(element);
    if (before?.length === inputs.length && before.every((it, at) => it === inputs[at])) return;
    drawn.set(element, inputs);
    fill(element, draw());
  }

  function open() {
    disclosure.open = true;
    disclosure.firstElementChild.focus();
  }

  function update() {
    refresh(disclosure.firstElementChild, summary(call, view));
    brief.hidden = disclosure.open;
    // The card that asks about a plan shows it.
    written.hidden = call.pending.length > 0;
    if (!disclosure.open) return show(brief, glance(call, view.results, open));
    show(full, everything(call, view.results));
    refresh(about, details(call, view));
  }
  disclosure.addEventListener("toggle", update);
  return { element: h("div.call", disclosure, written, brief), update };
}

function argumentList(said) {
  const fields = Object.entries(said?.constructor === Object ? said : {});
  if (!fields.length || fields.length > LISTED) return longText("pre", json(said));
  const text = (value) => (typeof value === "string" ? value : json(value));
  return h(
    "div.arguments",
    facts(fields.map(([name, value]) => [name, longText("code.value", text(value))])),
  );
}

const sharing = ({ shared_with: others }) =>
  others ? `, with any changes of ${count(others.length, "other call")}` : "";

function summary(call, { ended, undone, next }) {
  const { decided, finished, pending, settlements, rolledBack, children } = call;
  const [state, { verb, subject }] = [stateOf(call), wording(decided)];
  const wasStopped = decided.decision !== "allow" || state === "unasked";
  const afterwards = (told) => (told.afterwards ? `Its changes, under rule ${told.rule}. ` : "");
  const waits = ({ after_the_fact, rule: id, expires_at }) =>
    after_the_fact
      ? `Rule ${id} asks whether its changes may stay`
      : `Waiting for a person${ended ? `, until ${date(expires_at)}` : ""}`;
  const remarks = [
    decided.elevated && h("span.bad", "Elevated: outside the sandbox"),
    state === "unasked" &&
      h("span.bad", `Ran without leave. Policy would have said ${decided.decision}`),
    wasStopped && decided.reason && h("span", preview(decided.reason, 300)),
    settlements.map((told) => h("span", afterwards(told), settlement(told).text)),
    pending.map((approval) => h("span.warn", waits(approval))),
    state === "handed_over" && !next && h("span", "The session has not gone on yet"),
    (state === "handed_over" || settlements.some(({ late }) => late)) &&
      next &&
      h("span", runLink(next, "See the run that went on")),
    state === "cut_off" && h("span.warn", "It may have taken effect, wholly or in part"),
    rolledBack.map((record) => h("span.bad", rollBack(record))),
    state === "rolled_back" &&
      finished?.exit_status > 0 &&
      h("span", `Exit ${finished.exit_status}`),
    finished?.files.length > 0 &&
      h("span", `${count(finished.files.length, "file")} changed${sharing(finished)}`),
    undone.has(decided.call_id) && h("span.warn", "Undone"),
    children.map((child) => h("span", runLink(child, "See what the subagent did"))),
  ];
  const millis = state === "running" ? Date.now() - Date.parse(call.began) : finished?.latency_ms;
  const uncut = subject.slice(0, whole(subject, UNCUT)) + (subject.length > UNCUT ? "…" : "");
  return [
    badge(...lookOf(call)),
    h("span.what", h("strong", verb), " ", h("code", wasStopped ? uncut : preview(subject, 300))),
    h(
      "span.margin.muted",
      wasStopped && rule(decided.rule),
      millis >= 1000 && h("span", duration(millis)),
    ),
    h("span.remarks.dotted.muted", remarks),
  ];
}

function effect({ effect, path, command, host, unclear }) {
  const target = path ?? host ?? command?.map((word) => word ?? "‹unknown›").join(" ") ?? "";
  return `${effect} ${preview(target, 300)}${unclear ? ` (unclear: ${unclear})` : ""}`;
}

const list = (items, words) =>
  items?.length > 0 &&
  h(
    "ul",
    items.slice(0, LISTED).map((item) => h("li", h("code", words(item)))),
    items.length > LISTED && h("li.muted", `and ${items.length - LISTED} more`),
  );

/** What the undo of `calls`, which have one checkpoint, would reverse. */
export function undoing(calls) {
  const paths = new Set(calls.flatMap(({ finished }) => finished.files.map(({ path }) => path)));
  const named = ({ decided }) => {
    const { verb, subject } = wording(decided);
    return `${verb} ${preview(subject, 120)}`;
  };
  return [
    calls.length > 1
      ? [
          h("p.warn", `All these ${calls.length} calls are undone, since they ran together:`),
          list(calls, named),
        ]
      : h("p", "What it changed is reversed."),
    paths.size > 0 && [h("p", "These files go back to how they were:"), list([...paths], String)],
    h("p", "Nothing that was applied to the repo is touched."),
  ];
}

function details(call, { ended, undone, mayAct }) {
  const { decided, finished } = call;
  const took =
    finished?.status !== "denied" &&
    typeof finished?.latency_ms === "number" &&
    ` after ${duration(finished.latency_ms)}`;
  const canUndo =
    ended && (finished?.files.length > 0 || finished?.undo) && !undone.has(decided.call_id);
  return [
    facts([
      ["Tool", preview(decided.tool)],
      ["Decided", `${decided.decision}, ${date(decided.time)}`],
      [
        "Rule",
        [
          h("code", decided.rule),
          decided.rule.startsWith("glas.") && ", one of the gateway's own checks",
        ],
      ],
      ["Reason", decided.reason],
      ["Effects", list(decided.parts, effect)],
      ["Agent's tool", decided.agent_call && preview(decided.agent_call.name)],
      [
        "Result",
        finished && [
          stateOf(call) === "rolled_back" ? "Rolled back" : STATUS[finished.status],
          took,
          Number.isInteger(finished.exit_status) && `, with exit status ${finished.exit_status}`,
          finished.timed_out && ", at its time-out",
          finished.reported_by_agent && ", by the agent's word",
        ],
      ],
      ["Changed", list(finished?.files, ({ status, path }) => `${status} ${path}`)],
    ]),
    canUndo && mayAct && h("div", h("button", { "data-undo": decided.call_id }, "Undo this call")),
  ];
}
