// A run's usage against its limits, and where and how it ran.

import { query } from "../api.js";
import { h } from "../dom.js";
import { count, date, duration, money, number } from "../format.js";
import { readiness } from "../pages/profiles.js";
import { facts, runLink } from "../widgets.js";
import { stateOf } from "./state.js";

const ENFORCEMENT = {
  mediated: "Mediated: Glas decides and executes every call.",
  gated: "Gated: the agent executes, but Glas decides every call first.",
  observed: "Observed: policy answers what the agent asks, and only the sandbox is certain.",
};

const TALLIED = {
  failed: "failed",
  denied: "denied",
  not_approved: "not run",
  rolled_back: "rolled back",
};

function gauge(name, used, limit, words) {
  const text = limit ? `${words(used)} of ${words(limit)}` : words(used);
  return h(
    "div.gauge",
    h("span", name),
    h("span.muted", text),
    limit &&
      h("meter", {
        "aria-label": name,
        "aria-valuetext": text,
        value: used,
        max: limit,
        high: limit * 0.8,
      }),
  );
}

const usedBy = (run, journal) => (run.outcome && run.usage) || journal.usage;
const fullness = ({ tokens, window }) => `${Math.round((100 * tokens) / window)}% full`;

/** What went wrong, what changed and what it cost, in a line. */
export function totals(run, journal) {
  const { input_tokens, output_tokens, cost_usd, turns } = usedBy(run, journal);
  const calls = journal.entries.filter((entry) => entry.decided);
  const states = calls.map(stateOf);
  const tally = ([state, words]) => {
    const total = states.filter((it) => it === state).length;
    return total > 0 && h("span.bad", `${number(total)} ${words}`);
  };
  const files = run.changes?.files.length;
  return [
    calls.length > 0 && h("span", count(calls.length, "call")),
    Object.entries(TALLIED).map(tally),
    files > 0 && h("span", `${count(files, "file")} changed`),
    turns > 0 && h("span", count(input_tokens + output_tokens, "token")),
    cost_usd !== null && h("strong", money(cost_usd)),
    journal.context?.window && h("span", `context ${fullness(journal.context)}`),
  ];
}

/** The limit counts neither the wait for a turn, nor the clearing up afterwards. */
function timeAtWork(run, { began }, limit) {
  const isOutOfTime =
    run.outcome === "limit_exceeded" && run.error.message.includes("timeout_seconds");
  if (isOutOfTime && limit) return limit;
  const end = run.outcome ? Date.parse(run.finished_at) : Date.now();
  return Math.min(limit ?? Infinity, Math.max(0, end - Date.parse(began)));
}

export function usage(run, journal) {
  const used = usedBy(run, journal);
  const { context } = journal;
  const cached = used.cached_tokens ? ` (${number(used.cached_tokens)} from the cache)` : "";
  const limits = journal.limits ?? {};
  const timeLimit = limits.timeout_seconds * 1000 || null;
  const before = journal.began && Date.parse(journal.began) - Date.parse(run.started_at);
  return [
    used.cost_usd !== null || limits.max_cost_usd
      ? gauge("Cost", used.cost_usd ?? 0, limits.max_cost_usd, money)
      : used.input_tokens > 0 && gauge("Cost", null, null, () => "Not known"),
    gauge("Tokens", used.input_tokens + used.output_tokens, limits.max_tokens, number),
    used.turns > 0 &&
      h(
        "small.muted",
        `${number(used.input_tokens)} in${cached}, ${number(used.output_tokens)} out`,
      ),
    context && gauge("Context", context.tokens, context.window, number),
    gauge("Turns", used.turns, limits.max_turns, number),
    journal.began && gauge("Time", timeAtWork(run, journal, timeLimit), timeLimit, duration),
    before >= 1000 && h("small.muted", `It took ${duration(before)} to start.`),
    used.estimated_turns > 0 &&
      h("small.muted", `The tokens of ${count(used.estimated_turns, "turn")} are estimated.`),
    !run.outcome &&
      journal.delegates &&
      h("small.muted", "A subagent's usage is added when it ends."),
  ];
}

function sandboxFacts(run, journal) {
  const sandbox = run.sandbox ?? journal.sandbox;
  if (!sandbox) return null;
  const fate = sandbox.destroyed ? "Destroyed" : "Not known to be destroyed";
  return [
    `${sandbox.profile} (${sandbox.provider})`,
    h(
      "p.dotted.muted",
      sandbox.isolated ? h("span", "Isolated") : h("strong.bad", "Not isolated"),
      sandbox.open_network && h("strong.bad", "Open network"),
      run.outcome && h("span", fate),
    ),
  ];
}

export function runFacts(run, journal) {
  const { rein, model, profile } = run;
  const refs = Object.values(run.refs).flat().filter(Boolean);
  return facts([
    [
      "Profile",
      [profile.ref, " ", profile.readiness && profile.readiness !== "ready" && readiness(profile)],
    ],
    ["Rules", journal.toolProfile],
    [
      "Agent",
      rein && [
        `${rein.id} ${rein.version ?? ""}`,
        h(rein.enforcement === "observed" ? "p.warn" : "p.muted", ENFORCEMENT[rein.enforcement]),
        rein.credentials && h("p.warn", `Was handed ${rein.credentials.join(", ")}`),
      ],
    ],
    [
      "Model",
      model && [
        model.id,
        model.reported_id &&
          model.reported_id !== model.id &&
          h("p.muted", `Answered as ${model.reported_id}`),
      ],
    ],
    ["Sandbox", sandboxFacts(run, journal)],
    [
      "Granted hosts",
      run.granted_hosts?.map(({ host, scope }) => h("p", `${host}, for the ${scope}`)),
    ],
    ["Repo", run.source?.repo ?? journal.request?.repo],
    ["References", refs.join(", ")],
    ["Started", date(run.started_at)],
    ["Ended", run.finished_at && date(run.finished_at)],
    ["Parent", run.parent_run_id && runLink(run.parent_run_id)],
    [
      "Session",
      run.session_id &&
        h("a", { href: query("#/runs", { session_id: run.session_id }) }, "All its runs"),
    ],
  ]);
}
