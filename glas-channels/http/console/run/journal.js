// What a run's records add up to: its timeline, its limits and its usage so far.

import { settlement } from "../approval.js";
import { actor, count, preview } from "../format.js";
import { inBrowserTerms } from "../hints.js";

const paths = (files) =>
  preview(
    files
      .slice(0, 20)
      .map(({ path }) => path)
      .join(", "),
  );

export const rollBack = ({ files, rule }) =>
  `Rolled back by rule ${rule}: ${count(files.length, "file")} (${paths(files)})`;

/** The records that are a line of their own in the timeline, as a tone and a sentence. */
const NOTES = {
  "sandbox.created": ({ profile, provider, isolated, open_network }) => [
    isolated && !open_network ? "quiet" : "bad",
    `Sandbox ${profile} is up (${provider}, ${isolated ? "isolated" : "not isolated"}${open_network ? ", open network" : ""})`,
  ],
  "plan.mode": ({ on }) => [
    "quiet",
    on ? "Plan mode: nothing changes until a plan is accepted" : "Plan mode has ended",
  ],
  "model.retried": ({ cause }) => ["quiet", `Trying the model again: ${cause}`],
  "network.connected": ({ host }) => ["quiet", `Connecting to ${host}`],
  "network.granted": ({ grant }) => [
    "quiet",
    `${grant.host} is granted for the ${grant.scope} by ${actor(grant.granted_by)}`,
  ],
  "network.revoked": ({ host }) => ["warn", `The grant of ${host} was taken back`],
  "network.failed": ({ host, reason }) => ["warn", `Could not reach ${host}: ${reason}`],
  "network.refused": ({ host, reason }) => [
    "bad",
    `Connection${host ? ` to ${host}` : ""} refused: ${inBrowserTerms(reason)}`,
  ],
  "network.flooded": () => [
    "bad",
    "So many connections were refused that later ones are not recorded",
  ],
  "tool.reached": ({ host, decision, rule }) => [
    decision === "allow" ? "quiet" : "bad",
    `Reaching ${host}: ${decision}, by rule ${rule}`,
  ],
  "workspace.checkpointed": ({ files }) => [
    "quiet",
    `${count(files.length, "file")} changed outside any call`,
  ],
  "workspace.withheld": ({ paths: withheld, count: total }) => [
    "quiet",
    `Withheld from the sandbox: ${count(total, "path")} (${preview(withheld.join(", "))})`,
  ],
  "workspace.synced": ({ files, commit, conflicts = [] }) => [
    conflicts.length ? "warn" : "quiet",
    [
      `The user's changes came in from the checkout: ${count(files.length, "file")}`,
      files.length ? ` (${paths(files)})` : "",
      commit ? `, at ${commit.slice(0, 12)}` : "",
      conflicts.length ? `. In conflict, and kept as the agent had it: ${preview(conflicts.join(", "))}` : "",
    ].join(""),
  ],
};

/** The second is for an approval that a later run took over. */
const SETTLING = ["approval.settled", "approval.settled_later"];

/** These are written as a run is taken, which may be long before its turn comes. */
const BEFORE_ITS_TURN = ["run.started", "profile.resolved", "proof.started"];

export class Journal {
  records = [];
  /** Each is `{ text }`, `{ tone, note }` or a call, whose `version` grows as it changes. */
  entries = [];
  calls = new Map();
  usage = { turns: 0, input_tokens: 0, cached_tokens: 0, output_tokens: 0, cost_usd: null };
  /** How many tokens the conversation last held, and its `window` where that is known. */
  context = null;
  /** The approvals that have no answer yet, by id. */
  pending = new Map();
  /** Whether one was settled after the run's end. */
  hasLateAnswer = false;
  /** The time of the first record of its work. */
  began = null;
  request = null;
  limits = null;
  sandbox = null;
  toolProfile = null;
  delegates = false;
  /** The text of a reply that is still arriving. */
  draft = "";

  add(record) {
    this.records.push(record);
    const { type } = record;
    if (!BEFORE_ITS_TURN.includes(type) && type !== "run.finished") this.began ??= record.time;
    if (Object.hasOwn(NOTES, type)) {
      const [tone, note] = NOTES[type](record);
      this.entries.push({ tone, note });
    }
    const call = this.calls.get(record.call_id ?? record.approval?.call_id);
    const parent = this.calls.get(record.parent_call_id);
    const amend = (fields) => call && change(call, fields);
    switch (type) {
      case "run.started":
      case "request.masked":
        this.request = record.request;
        break;
      case "profile.resolved":
        [this.limits, this.toolProfile] = [record.limits, record.tool_profile.ref];
        break;
      case "sandbox.created":
        this.sandbox = record;
        break;
      case "model.requested":
        this.usage.turns += 1;
        break;
      case "model.replied":
      case "model.wasted":
        this.#spend({
          input_tokens: record.usage.input,
          cached_tokens: record.usage.cache_read,
          output_tokens: record.usage.output,
          cost_usd: record.cost_usd,
        });
        if (record.text?.trim()) this.entries.push({ text: record.text.trim(), parent });
        if (parent) break;
        if (type === "model.replied" && !record.aside) {
          const tokens = record.usage.input + record.usage.output;
          this.context = { tokens, window: record.context_window };
        }
        this.draft = "";
        break;
      case "agent.said":
        if (record.text.trim()) this.entries.push({ text: record.text.trim() });
        this.draft = "";
        break;
      case "model.retried":
        this.draft = "";
        break;
      case "tool.decided":
      case "tool.unasked":
        amend({ isRepeated: true });
        this.entries.push({ ...newCall(record), parent });
        this.calls.set(record.call_id, this.entries.at(-1));
        break;
      case "approval.requested":
        this.pending.set(record.approval.id, record.approval);
        amend({ pending: call?.pending.concat(record.approval) });
        break;
      case "approval.settled":
        this.#settle(record, false);
        break;
      case "approval.used":
        this.#settle(record, false);
        amend({ began: record.time });
        break;
      case "tool.finished":
        amend({ finished: record });
        break;
      case "effect.rolled_back":
        if (call) amend({ rolledBack: [...call.rolledBack, record] });
        else this.entries.push({ tone: "bad", note: rollBack(record) });
        break;
      case "subagent.started":
        this.delegates = true;
        amend({ children: call?.children.concat(record.child_run_id) });
        break;
      case "subagent.finished":
        if (!record.usage) break;
        this.usage.turns += record.usage.turns;
        this.#spend(record.usage);
        break;
    }
  }

  /** Takes in the answers among the records that came after the run's end. */
  addLater(records) {
    for (const record of records) {
      if (!SETTLING.includes(record.type) || !this.pending.has(record.approval_id)) continue;
      this.#settle(record, true);
      this.hasLateAnswer = true;
    }
  }

  /** The calls that were left to the session's next run and wait no more, and what was said. */
  settledForLater() {
    return [...this.calls.values()]
      .filter((call) => call.finished?.deferred && !call.pending.length && call.settlements.length)
      .map(({ decided, settlements }) => ({ decided, told: settlements.at(-1) }));
  }

  /** An approval that this run waited for is recorded twice: as settled, and as used. */
  #settle({ approval_id: id, call_id, status = "approved", answer, after_the_fact }, late) {
    const [asked, call] = [this.pending.get(id), this.calls.get(call_id)];
    this.pending.delete(id);
    const afterwards = asked?.after_the_fact ?? after_the_fact;
    const told = { id, status, answer, afterwards, late, rule: asked?.rule ?? call?.decided.rule };
    if (!call && asked) {
      const { tone, text } = settlement(told);
      const subject = preview(asked.arguments?.host ?? asked.tool);
      this.entries.push({ tone, note: `Rule ${asked.rule} asked about ${subject}. ${text}` });
    }
    if (!call || call.settlements.some((earlier) => earlier.id === id)) return;
    const pending = call.pending.filter((approval) => approval.id !== id);
    change(call, { pending, settlements: [...call.settlements, told] });
  }

  /** The calls that an undo of this one reverses: all whose changes are in its checkpoint. */
  undoneWith(callId) {
    const call = this.calls.get(callId);
    const checkpoint = !call?.finished?.undo && call?.finished?.checkpoint;
    const isWith = (other) => other === call || (checkpoint && other.finished?.checkpoint === checkpoint);
    return [...this.calls.values()].filter(isWith);
  }

  /** A proposal has no reply in the journal. */
  conclude(summary) {
    if (summary && !this.entries.some(({ text }) => text)) this.entries.push({ text: summary });
  }

  #spend({ input_tokens, cached_tokens = 0, output_tokens, cost_usd }) {
    this.usage.input_tokens += input_tokens;
    this.usage.cached_tokens += cached_tokens;
    this.usage.output_tokens += output_tokens;
    if (typeof cost_usd === "number") this.usage.cost_usd += cost_usd;
  }
}

const newCall = (decided) => ({
  decided,
  began: decided.time,
  pending: [],
  settlements: [],
  rolledBack: [],
  children: [],
  version: 0,
});

const change = (call, fields) => Object.assign(call, fields, { version: call.version + 1 });
