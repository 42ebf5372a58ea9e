// The list of runs. Its filters and its page are in the address.

import { get, profiles, query } from "../api.js";
import { arrange, h, refresh } from "../dom.js";
import {
  afterClicks,
  chosen,
  fieldsOf,
  foldable,
  followForm,
  inFormTerms,
  timeZone,
} from "../filters.js";
import { actor, count, date, duration, preview } from "../format.js";
import { every } from "../live.js";
import { allTokens, cost } from "../usage/figures.js";
import {
  badge,
  empty,
  explain,
  heading,
  loading,
  runAddress,
  runBadge,
  stateName,
} from "../widgets.js";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const PAGE = 25;
const OUTCOMES = [
  "running",
  "completed",
  "failed",
  "refused",
  "limit_exceeded",
  "interrupted",
  "cancelled",
];

/** A call of such a run may still wait, or have been approved since. */
const MAY_WAIT = [undefined, "limit_exceeded", "interrupted"];

export async function runsPage({ me, search, signal }) {
  const profileIds = (await profiles()).map(({ ref }) => ref.split("@")[0]);
  const [list, state, pager] = [
    h("ul.card.runs", { "aria-label": "Runs" }),
    h("div", loading()),
    h("div.row.end"),
  ];
  const form = foldable(filters(me, search, profileIds));
  let [after, rows, looks] = [search.get("after"), new Map(), 0];

  const place = (after) => query("#/runs", { ...filter, after });
  const clicks = afterClicks(signal);
  let filter = chosen(form);

  async function update() {
    const look = ++looks;
    const { subagents, ...fields } = { ...filter, after };
    const parent_run_id = subagents ? null : "none";
    const asked = { ...fields, parent_run_id, time_zone: timeZone, limit: PAGE };
    const page = await get(query("runs", asked)).catch((error) => ({ error }));
    await clicks();
    if (look !== looks || signal.aborted) return;
    // The frame tells of a server that is away, and the last list is worth more than none.
    if (page.error?.code === "unreachable" && rows.size) return;

    const runs = page.items ?? [];
    rows = new Map(runs.map(({ run_id }) => [run_id, rows.get(run_id) ?? h("li")]));
    for (const run of runs) refresh(rows.get(run.run_id), row(run, page.summaries[run.run_id]));
    arrange(list, [...rows.values()]);
    if (page.error)
      refresh(state, h("div.note.bad", { role: "alert" }, explain(inFormTerms(page.error))));
    else refresh(state, !runs.length && nothing(Object.values(fields).some(Boolean)));
    refresh(
      pager,
      after && h("a.button", { href: place() }, "Newest"),
      page.next && h("a.button", { href: place(page.next) }, "Older"),
    );
  }

  followForm(form, "#/runs", signal, (values) => {
    [filter, after] = [values, null];
    update();
  });
  await update();
  every(3000, signal, update);
  return [
    heading("Runs", null, h("a.button.primary", { href: "#/new" }, "New run")),
    form,
    list,
    state,
    pager,
  ];
}

function filters(me, search, profileIds) {
  const fields = fieldsOf(search);
  const select = (label, name, any, values, text) => {
    const known = [...new Set([...values, search.get(name)])].filter(Boolean);
    return fields.select(label, name, [["", any], ...known.map((value) => [value, text(value)])]);
  };
  // The server's `running` is every run that has not ended, a queued one too.
  const state = (outcome) => (outcome === "running" ? "Not ended" : stateName(outcome));
  return h(
    "form.filters",
    { role: "search", "aria-label": "Filters" },
    fields.title(),
    select("State", "outcome", "Any state", OUTCOMES, state),
    select("Profile", "profile", "Any profile", profileIds, String),
    fields.dates(),
    fields.repo(),
    fields.path(),
    fields.ref(),
    (me.operator || search.has("actor")) && fields.actor(),
    fields.check("Needs approval", "needs_approval", "true"),
    fields.check("With subagents", "subagents", "yes"),
    search.has("session_id") &&
      fields.check("One session only", "session_id", search.get("session_id")),
  );
}

function row(run, { repo, usage, needs_approval }) {
  const { total, failed, denied, unasked } = run.tool_calls ?? {};
  const files = run.changes?.files.length;
  const spent = usage.unknown_runs ? `cost ${cost(usage)}` : allTokens(usage) > 0 && cost(usage);
  const tallies = [
    total > 0 && h("span", count(total, "call")),
    failed > 0 && h("span.bad", `${failed} failed`),
    // The evidence counts as denied each ask that the run did not use, whatever the answer was.
    denied > 0 && h(MAY_WAIT.includes(run.outcome) ? "span" : "span.bad", `${denied} not run`),
    unasked > 0 && h("span.bad", `${unasked} unasked`),
    files > 0 && h("span", count(files, "file")),
    run.finished_at &&
      h("span", duration(Date.parse(run.finished_at) - Date.parse(run.started_at))),
    spent && h("span.cost", spent),
  ];
  return h(
    "a",
    { href: runAddress(run.run_id) },
    h("strong.title", preview(run.title)),
    h(
      "span.state",
      runBadge(run.outcome, needs_approval, run.queued),
      run.outcome && needs_approval && badge("warn", stateName("waiting")),
    ),
    h(
      "span.origin.dotted.muted",
      run.parent_run_id && h("span", "subagent"),
      repo && h("span.repo", repo),
      h("span", actor(run.actor)),
      h("span", preview(run.profile.ref)),
    ),
    h("span.tallies.dotted.muted", tallies),
    h(
      "time.when.muted",
      { datetime: run.started_at, title: date(run.started_at) },
      WHEN.format(new Date(run.started_at)),
    ),
  );
}

const nothing = (filtered) =>
  filtered
    ? empty("No run matches.", h("p", "Try other filters."))
    : empty(
        "No runs yet.",
        h("p", "Start one here, through the API, or with ", h("code", "glas-harness run"), "."),
      );
