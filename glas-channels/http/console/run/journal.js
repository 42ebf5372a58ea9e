// What a run's records add up to: its timeline, its limits and its usage so far.

import { actor, count, preview } from "../format.js";

const paths = (files) =>
  preview(
    files
      .slice(0, 20)
      .map(({ path }) => path)
      .join(", "),
  );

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
    `Connection${host ? ` to ${host}` : ""} refused: ${reason}`,
  ],
  "network.flooded": () => [
    "bad",
    "So many connections were refused that later ones are not recorded",
  ],
  "tool.reached": ({ host, decision, rule }) => [
    decision === "allow" ? "quiet" : "bad",
    `Reaching ${host}: ${decision}, by rule ${rule}`,
  ],
  "effect.rolled_back": ({ files, rule }) => [
    "bad",
    `Rolled back by rule ${rule}: ${count(files.length, "file")} (${paths(files)})`,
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

export class Journal {
  records = [];
  /** Each is `{ text }`, `{ tone, note }` or a call, whose `version` grows as it changes. */
  entries = [];
  calls = new Map();
  usage = { turns: 0, input_tokens: 0, output_tokens: 0, cost_usd: null };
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
    if (Object.hasOwn(NOTES, type)) {
      const [tone, note] = NOTES[type](record);
      this.entries.push({ tone, note });
    }
    const call = this.calls.get(record.call_id ?? record.approval?.call_id);
    const amend = (fields) => call && Object.assign(call, fields, { version: call.version + 1 });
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
        this.#spend(record.usage.input, record.usage.output, record.cost_usd);
        if (record.text?.trim()) this.entries.push({ text: record.text.trim() });
        this.draft = "";
        break;
      case "model.retried":
        this.draft = "";
        break;
      case "tool.decided":
      case "tool.unasked":
        this.entries.push({ decided: record, settlements: [], version: 0 });
        this.calls.set(record.call_id, this.entries.at(-1));
        break;
      case "approval.requested":
        amend({ asked: record.approval });
        break;
      case "approval.settled":
      case "approval.used":
        if (call) amend({ asked: null, settlements: settled(call, record) });
        break;
      case "tool.finished":
        amend({ finished: record, asked: null });
        break;
      case "effect.rolled_back":
        amend({ rolledBack: true });
        break;
      case "subagent.started":
        this.delegates = true;
        amend({ child: record.child_run_id });
        break;
      case "subagent.finished":
        if (!record.usage) break;
        this.usage.turns += record.usage.turns;
        this.#spend(record.usage.input_tokens, record.usage.output_tokens, record.usage.cost_usd);
        break;
    }
  }

  /** An observed agent and a proposal have no replies in the journal. */
  conclude(summary) {
    if (summary && !this.entries.some(({ text }) => text)) this.entries.push({ text: summary });
  }

  #spend(input, output, cost) {
    this.usage.input_tokens += input;
    this.usage.output_tokens += output;
    if (typeof cost === "number") this.usage.cost_usd += cost;
  }
}

/** An approval that this run waited for is recorded twice: as settled, and as used. */
function settled(
  { settlements, asked, decided },
  { approval_id, status = "approved", answer, after_the_fact },
) {
  if (settlements.some(({ id }) => id === approval_id)) return settlements;
  const afterwards = asked?.after_the_fact ?? after_the_fact;
  return [
    ...settlements,
    { id: approval_id, status, answer, afterwards, rule: asked?.rule ?? decided.rule },
  ];
}
