// What stands above a run: why it ended, and how things are now.

import { settlement } from "../approval.js";
import { h } from "../dom.js";
import { actor, count } from "../format.js";
import { explain, runLink } from "../widgets.js";

/** The sealed error goes on to say how an approval stood at the run's end, which soon dates. */
const LEFT_WAITING = /^(.*timeout_seconds: \d+); /;

/**
 * @typedef {object} Standing
 * @property {import("./journal.js").Journal} journal
 * @property {{ next: string | null, mayAct: boolean }} view
 * @property {{ last_run_id: string } | null} session
 * @property {boolean} connected
 * @property {boolean} waits Whether an approval of the run's is pending.
 */

/**
 * @param {any} run Its evidence.
 * @param {Standing} standing
 */
export function notices(run, { journal, view, session, connected, waits }) {
  const unasked = run.tool_calls?.unasked;
  const newest = !run.parent_run_id && run.outcome && session?.last_run_id;
  const settled = journal.settledForLater();
  const next = settled.some(({ told }) => told.answer) && view.next;
  return [
    !connected && h("p.note.warn", { role: "status" }, "The live view was cut off. Reconnecting…"),
    !view.mayAct &&
      h("p.note.quiet", `This run is on behalf of ${actor(run.actor)}, so it is read-only to you.`),
    run.error && ending(run),
    run.outcome &&
      waits &&
      h(
        "p.note.warn",
        "This run has ended, and a call still waits. The answer starts the session's next run.",
      ),
    settled.length > 0 &&
      h(
        "div.note.quiet",
        settled.map(({ told }) => h("p", "The call that waited: ", settlement(told).text)),
        next && h("p", runLink(next, "See the run that went on")),
      ),
    unasked > 0 && h("p.note.bad", `${count(unasked, "call")} ran unasked.`),
    newest &&
      ![run.run_id, next].includes(newest) &&
      h("p.note.quiet", "This session has gone on. ", runLink(newest, "See its newest run")),
  ];
}

/** @param {{ outcome: string, error: { message: string, hint: string } }} run */
function ending({ outcome, error }) {
  const limit = outcome === "limit_exceeded" && LEFT_WAITING.exec(error.message)?.[1];
  if (!limit) return h(outcome === "cancelled" ? "div.note.quiet" : "div.note.bad", explain(error));
  return h("div.note.quiet", explain({ message: limit, hint: "a call was waiting for a person." }));
}
