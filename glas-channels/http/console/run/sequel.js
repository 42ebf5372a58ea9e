// What comes after a run's end: answers to what it still asked, and the run that went on.

import { each, get, path } from "../api.js";

/**
 * Whether an approval that the journal has as pending has been settled since.
 * @param {{ id: string }[]} waiting
 * @param {{ id: string }[]} inbox The approvals that are known to be pending.
 */
export async function anyIsSettled(waiting, inbox) {
  for (const { id } of waiting) {
    if (inbox.some((approval) => approval.id === id)) continue;
    if ((await get(path`approvals/${id}`)).status !== "pending") return true;
  }
  return false;
}

/**
 * The id of the session's next run that is no subagent, if there is one yet.
 * @param {{ run_id: string, session_id: string }} run
 * @returns {Promise<string | null>}
 */
export async function nextRun({ run_id, session_id }) {
  let next = null;
  for await (const newer of each("runs", { session_id })) {
    if (newer.run_id === run_id) break;
    if (!newer.parent_run_id) next = newer.run_id;
  }
  return next;
}
