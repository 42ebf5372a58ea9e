// The list of runs. Its filters and its page are in the address.

import { get, profiles, query } from "../api.js";
import { arrange, h, refresh } from "../dom.js";
import { actor, ago, count, duration, preview } from "../format.js";
import { every } from "../live.js";
import {
  empty,
  explain,
  field,
  heading,
  loading,
  runAddress,
  runBadge,
  stateName,
} from "../widgets.js";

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

export async function runsPage({ me, inbox, search, signal }) {
  const profileIds = (await profiles()).map(({ ref }) => ref.split("@")[0]);
  const [list, state, pager] = [
    h("ul.card.runs", { "aria-label": "Runs" }),
    h("div", loading()),
    h("div.row.end"),
  ];
  const form = filters(me, search, profileIds);
  let [after, rows, looks] = [search.get("after"), new Map(), 0];

  const chosen = () =>
    Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  const place = (after) => query("#/runs", { ...filter, after });
  let filter = chosen();

  async function update() {
    const look = ++looks;
    const { subagents, ...fields } = { ...filter, after };
    const parent_run_id = subagents ? null : "none";
    const page = await get(query("runs", { ...fields, parent_run_id, limit: PAGE })).catch(
      (error) => ({ error }),
    );
    if (look !== looks || signal.aborted) return;
    // The frame tells of a server that is away, and the last list is worth more than none.
    if (page.error?.code === "unreachable" && rows.size) return;

    const runs = page.items ?? [];
    rows = new Map(runs.map(({ run_id }) => [run_id, rows.get(run_id) ?? h("li")]));
    for (const run of runs) refresh(rows.get(run.run_id), row(run, inbox.holds(run)));
    arrange(list, [...rows.values()]);
    if (page.error) refresh(state, h("div.note.bad", { role: "alert" }, explain(page.error)));
    else refresh(state, !runs.length && nothing(Object.values(fields).some(Boolean)));
    refresh(
      pager,
      after && h("a.button", { href: place() }, "Newest"),
      page.next && h("a.button", { href: place(page.next) }, "Older"),
    );
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", () => {
    [filter, after] = [chosen(), null];
    history.replaceState(null, "", place());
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
  const select = (name, any, values, label) => {
    const options = [...new Set([...values, search.get(name)])].filter(Boolean);
    const option = (value) =>
      h("option", { value, selected: value === search.get(name) }, label(value));
    return h("select", { name }, h("option", { value: "" }, any), options.map(option));
  };
  const check = (name, value, label) =>
    h(
      "label.check",
      h("input", { type: "checkbox", name, value, checked: search.has(name) }),
      label,
    );
  const who = {
    name: "actor",
    value: search.get("actor"),
    placeholder: "Such as atm:nightly",
    autocapitalize: "off",
  };
  return h(
    "form.filters",
    { role: "search", "aria-label": "Filters" },
    field("State", select("outcome", "Any state", OUTCOMES, stateName)),
    field("Profile", select("profile", "Any profile", profileIds, String)),
    me.operator && field("Actor", h("input", who)),
    check("subagents", "yes", "With subagents"),
    search.has("session_id") && check("session_id", search.get("session_id"), "One session only"),
  );
}

function row(run, waiting) {
  const { total, denied, unasked } = run.tool_calls ?? {};
  const files = run.changes?.files.length;
  const tallies = [
    total > 0 && h("span", count(total, "call")),
    denied > 0 && h("span.bad", `${denied} denied`),
    unasked > 0 && h("span.bad", `${unasked} unasked`),
    files > 0 && h("span", count(files, "file")),
    run.finished_at &&
      h("span", duration(Date.parse(run.finished_at) - Date.parse(run.started_at))),
  ];
  return h(
    "a",
    { href: runAddress(run.run_id) },
    h("strong.title", preview(run.title)),
    h("span.state", runBadge(run.outcome, waiting, run.queued)),
    h(
      "span.origin.dotted.muted",
      run.parent_run_id && h("span", "subagent"),
      h("span", actor(run.actor)),
      h("span", preview(run.profile.ref)),
    ),
    h("span.tallies.dotted.muted", tallies),
    h("span.when.muted", ago(run.started_at)),
  );
}

const nothing = (filtered) =>
  filtered
    ? empty("No run matches.", h("p", "Try other filters."))
    : empty(
        "No runs yet.",
        h("p", "Start one here, through the API, or with ", h("code", "glas-harness run"), "."),
      );
