// How a call stands, from what its run's records say of it.

/**
 * @typedef {object} Call
 * @property {any} decided Its `tool.decided` or `tool.unasked` record.
 * @property {any} [finished] Its `tool.finished` record.
 * @property {string} began When it was last let go on.
 * @property {any[]} pending The approvals that it waits for, which may outlast its run.
 * @property {{ status: string, afterwards?: boolean, late?: boolean }[]} settlements
 * @property {any[]} rolledBack Its `effect.rolled_back` records.
 * @property {string[]} children The runs of its subagents.
 * @property {Call} [parent] For a call of an outside agent's own subagent, the call that started that.
 * @property {boolean} [isRepeated] Whether a later call has the same id.
 */

const ASKING_TOOLS = ["ask_user_question", "exit_plan_mode"];

/** None is green: that a call was allowed, or exited with 0, does not say that it did any good. */
const LOOKS = {
  waiting: ["warn", "Waiting"],
  handed_over: ["live", "Approved"],
  running: ["live", "Running"],
  done: ["quiet", "Done"],
  failed: ["bad", "Failed"],
  denied: ["bad", "Denied"],
  not_approved: ["bad", "Not run"],
  cut_off: ["warn", "Cut off"],
  rolled_back: ["bad", "Rolled back"],
  unasked: ["bad", "Unasked"],
};

/**
 * @param {Call} call
 * @returns {keyof typeof LOOKS}
 */
export function stateOf({ decided, finished, pending, settlements, rolledBack }) {
  if (decided.type === "tool.unasked") return "unasked";
  if (decided.rule === "glas.invalid-arguments") return "failed";
  if (decided.decision === "deny") return "denied";
  if (pending.length > 0) return "waiting";
  if (rolledBack.length > 0) return "rolled_back";
  // Further answers are about a host that it reached for, or about its changes.
  const asks = decided.decision === "ask" || ASKING_TOOLS.includes(decided.tool);
  const answer = asks ? settlements.findLast(({ afterwards }) => !afterwards) : undefined;
  if (answer?.status === "denied") return "denied";
  if (answer && answer.status !== "approved") return "not_approved";
  if (answer?.late || finished?.status === "denied") return answer ? "handed_over" : "not_approved";
  if (decided.decision === "ask" && !answer && !finished) return "waiting";
  if (!finished) return "running";
  if (finished.status === "unknown") return "cut_off";
  return finished.status === "error" || finished.exit_status ? "failed" : "done";
}

/**
 * The tone and the word of its badge.
 * @param {Call} call
 */
export function lookOf(call) {
  const [state, status] = [stateOf(call), call.finished?.exit_status];
  if (state === "failed" && call.finished.timed_out) return [LOOKS.failed[0], "Timed out"];
  if (state === "done" && call.finished.still_running) return ["warn", "Not finished"];
  const isTold = (state === "done" && status === 0) || (state === "failed" && status);
  return isTold ? [LOOKS[state][0], `Exit ${status}`] : LOOKS[state];
}

/**
 * Whether anything but a plain allow and a plain end happened to it.
 * @param {Call} call
 */
export const isNotable = (call) =>
  !["done", "running"].includes(stateOf(call)) ||
  call.decided.decision !== "allow" ||
  Boolean(call.decided.elevated || call.settlements.length);
