// The pending approvals, which the navigation and several pages show.

import { mayAnswer } from "./access.js";
import { get } from "./api.js";
import { every } from "./live.js";

const MOST = 500;

export class Inbox extends EventTarget {
  /** Oldest first, or null until the server has answered. */
  pending = null;
  /** Why the latest look failed. */
  error = null;
  #looks = 0;

  constructor(signal) {
    super();
    this.update();
    every(2000, signal, () => this.update());
  }

  async update() {
    const look = ++this.#looks;
    const found = await get(`approvals?limit=${MOST}`).then(
      ({ items }) => ({ pending: items, error: null }),
      (error) => ({ error }),
    );
    if (look !== this.#looks) return;
    Object.assign(this, found);
    this.dispatchEvent(new Event("change"));
  }

  /** Calls `listener` now, and after each look. */
  watch(signal, listener) {
    this.addEventListener("change", listener, { signal });
    listener();
  }

  /** Those that `me` can answer. */
  waitingFor(me) {
    return this.pending?.filter((approval) => mayAnswer(me, approval)) ?? [];
  }

  /** Whether the run waits. One without a parent also waits for its subagents. */
  holds({ run_id, session_id, parent_run_id }) {
    const isIts = (approval) =>
      parent_run_id ? approval.run_id === run_id : approval.session_id === session_id;
    return Boolean(this.pending?.some(isIts));
  }
}
