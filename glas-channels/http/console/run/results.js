// What a run's calls gave back: heard as it happens, or else fetched from the transcript.

import { get, isPassing, path, query } from "../api.js";

/** For more calls than this, one request for all is the cheaper. */
const FEW = 2;
const PAUSE = 500;
const RETRY = 3000;

/** @typedef {import("./state.js").Call} Call */
/** @typedef {"result" | "output" | "diff"} Part */
/** @typedef {{ run_id: string, call_id: string, text: string, diff?: string, is_cut: boolean }} Heard */
/** @typedef {{ digest: string, text: string | null } | null} KeptText */

export class Results {
  /** It grows with each change to what has been fetched. */
  version = 0;
  /** Why the latest request failed. @type {any} */
  error = null;
  /** By digest. A text that is not kept is null. @type {Map<string, string | null>} */
  #kept = new Map();
  /** By call. @type {Map<string, Heard>} */
  #heard = new Map();
  /** The end of what each running command has printed, by call. @type {Map<string, string>} */
  #tails = new Map();
  /** That of each subagent's latest command, by run. @type {Map<string, string>} */
  #subagentTails = new Map();
  /** By digest. @type {Map<string, { call: Call, part: Part }>} */
  #wanted = new Map();
  #isBusy = false;
  #hasAll = false;
  #isTooLarge = false;
  #runId;
  #signal;
  #onChange;

  /**
   * @param {string} runId
   * @param {AbortSignal} signal
   * @param {() => void} onChange
   */
  constructor(runId, signal, onChange) {
    this.#runId = runId;
    this.#signal = signal;
    this.#onChange = onChange;
  }

  /** @param {{ run_id: string, call_id: string, tail: string }} output */
  hearOutput({ run_id, call_id, tail }) {
    if (run_id === this.#runId) this.#tails.set(call_id, tail);
    else this.#subagentTails.set(run_id, tail);
  }

  /** @param {Heard} result */
  hearResult(result) {
    this.#subagentTails.delete(result.run_id);
    if (result.run_id !== this.#runId) return;
    this.#tails.delete(result.call_id);
    this.#heard.set(result.call_id, result);
  }

  /** @param {Call} call */
  tail({ decided, children }) {
    const below = children.map((runId) => this.#subagentTails.get(runId));
    return this.#tails.get(decided.call_id) ?? below.find(Boolean);
  }

  /** @param {Call} call */
  heard({ decided, isRepeated }) {
    return isRepeated ? undefined : this.#heard.get(decided.call_id);
  }

  /**
   * A text of a call that has ended: null if it is not kept, and undefined while it is fetched.
   * @param {Call} call
   * @param {Part} part
   */
  kept(call, part) {
    const digest = digestOf(call, part);
    if (!digest) return null;
    if (this.#kept.has(digest)) return this.#kept.get(digest);
    this.#wanted.set(digest, { call, part });
    if (!this.#isBusy) this.#fetchWanted();
    return undefined;
  }

  async #fetchWanted() {
    this.#isBusy = true;
    // The rest of what is being drawn joins the same request.
    await Promise.resolve();
    while (this.#wanted.size > 0 && !this.#signal.aborted) {
      this.error = await this.#fetchSome().then(
        () => null,
        (error) => error,
      );
      this.version += 1;
      this.#onChange();
      // It stays busy, so that what cannot succeed is not asked for again.
      if (this.error && !isPassing(this.error) && this.error.code !== "busy") return;
      if (this.error) await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
    this.#isBusy = false;
    if (this.#wanted.size > 0 && !this.#signal.aborted) this.#fetchWanted();
  }

  async #fetchSome() {
    const wanted = [...this.#wanted];
    const common = wanted.filter(([, { part }]) => part !== "output");
    const calls = new Set(common.map(([, { call }]) => call));
    // The first request for all brings the outputs of an outside agent's calls too.
    for (const [, { call }] of wanted) {
      if (!this.#hasAll && call.finished?.reported_by_agent) calls.add(call);
    }
    // An id that was used twice names only its later call.
    const needsAll =
      calls.size > (this.#hasAll ? FEW : 0) || [...calls].some((it) => it.isRepeated);
    if (needsAll && !this.#isTooLarge) {
      try {
        await this.#fetch(null, common);
        this.#hasAll = true;
      } catch (error) {
        this.#isTooLarge = /** @type {any} */ (error).code === "limit_exceeded";
        if (!this.#isTooLarge) throw error;
      }
      return;
    }
    const [[, { call }]] = wanted;
    const its = wanted.filter(([, other]) => other.call === call);
    await this.#fetch(call.decided.call_id, its);
  }

  /**
   * @param {string | null} call Null for all calls, which come without some of their outputs.
   * @param {[string, unknown][]} asked What counts as not kept unless the answer has it.
   */
  async #fetch(call, asked) {
    const address = query(path`runs/${this.#runId}/transcript`, { call });
    const { runs } = await get(address, { signal: this.#signal });
    for (const [digest] of asked) this.#kept.set(digest, null);
    for (const { result, diff, output } of runs[0].steps) {
      /** @type {KeptText[]} */
      const texts = [result, diff, (call || typeof output?.text === "string") && output];
      for (const kept of texts) if (kept) this.#kept.set(kept.digest, kept.text);
    }
    for (const digest of this.#wanted.keys()) {
      if (this.#kept.has(digest)) this.#wanted.delete(digest);
    }
  }
}

/**
 * @param {Call} call
 * @param {Part} part
 * @returns {string | undefined}
 */
export const digestOf = ({ decided, finished }, part) => (finished ?? decided)[`${part}_digest`];
