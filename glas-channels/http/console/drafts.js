// What was typed into a form, kept for this tab until a run has taken it. It outlasts a refusal,
// a reload and a lapsed token.

import { post } from "./api.js";

const PREFIX = "glas.draft ";

/** @typedef {Record<string, string | boolean>} Fields */
/** @typedef {{ fields?: Fields, request?: string, key?: string, runId?: string }} Kept */

/** Holds what the browser's storage has no room for. @type {Map<string, Kept>} */
const inMemory = new Map();

export function forgetDrafts() {
  inMemory.clear();
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
}

export class Draft {
  #name;

  /**
   * @param {{ actor: { type: string, id: string } }} me
   * @param {string} form `new`, or the session that a message is for.
   */
  constructor({ actor }, form) {
    this.#name = `${PREFIX}${actor.type}:${actor.id} ${form}`;
  }

  /** What is typed, and not yet sent. */
  get fields() {
    const { fields, runId } = this.#read();
    return runId ? {} : (fields ?? {});
  }

  set fields(fields) {
    this.#write({ ...this.#read(), fields, runId: undefined });
  }

  /**
   * Starts a run, and gives its id. Until an answer has come, the same body has the same
   * idempotency key, so sending it again starts no second run.
   * @param {string} address
   * @param {object} body
   * @param {object} [unkeyed] Further fields, which may differ from one try to the next.
   * @returns {Promise<string>}
   */
  async send(address, body, unkeyed) {
    const [kept, request] = [this.#read(), JSON.stringify(body)];
    const key =
      kept.request === request
        ? kept.key
        : `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
    this.#write({ ...kept, request, key });
    const { run_id } = await post(address, { ...body, ...unkeyed, idempotency_key: key });
    this.#write({ fields: this.#read().fields, runId: run_id });
    return run_id;
  }

  /**
   * Makes it a draft again if it was sent as this run, and gives whether it was.
   * @param {string} runId
   */
  takeBack(runId) {
    const kept = this.#read();
    if (kept.runId === runId) this.#write({ fields: kept.fields });
    return kept.runId === runId;
  }

  /** @returns {Kept} */
  #read() {
    return inMemory.get(this.#name) ?? JSON.parse(sessionStorage.getItem(this.#name) ?? "{}");
  }

  /** @param {Kept} kept */
  #write(kept) {
    inMemory.set(this.#name, kept);
    try {
      sessionStorage.setItem(this.#name, JSON.stringify(kept));
    } catch {
      sessionStorage.removeItem(this.#name);
    }
  }
}
