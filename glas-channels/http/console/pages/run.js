// One run, live. Events change its journal at once, and the page is redrawn at most once a frame.

import { mayActOn, mayAnswer } from "../access.js";
import { get, path, post, query } from "../api.js";
import { approvalList } from "../approval-list.js";
import { announce, fill, focus, h, refresh } from "../dom.js";
import { Draft } from "../drafts.js";
import { actor, count, date, preview } from "../format.js";
import { every, follow } from "../live.js";
import { undoing } from "../run/call.js";
import { changes } from "../run/changes.js";
import { runFacts, totals, usage } from "../run/facts.js";
import { Journal } from "../run/journal.js";
import { messageForm } from "../run/message.js";
import { notices } from "../run/notices.js";
import { recordList } from "../run/records.js";
import { Results } from "../run/results.js";
import { anyIsSettled, nextRun } from "../run/sequel.js";
import { signature } from "../run/signature.js";
import { stateOf } from "../run/state.js";
import { descendants, tree } from "../run/subagents.js";
import { tabs } from "../run/tabs.js";
import { timeline } from "../run/timeline.js";
import { action, confirm, problem, runBadge, stateName } from "../widgets.js";

const box = (title, content) =>
  h("section.card.stack", { "aria-label": title }, h("h2.label", title), content);
const atBottom = () =>
  scrollY > 0 && innerHeight + scrollY >= document.documentElement.scrollHeight - 40;

export async function runPage({ me, inbox, id, signal }) {
  let run = await get(path`runs/${id}/evidence`);
  const runId = run.run_id;
  const journal = new Journal();
  const results = new Results(runId, signal, redraw);
  const mayAct = mayActOn(me, run);
  const view = { ended: Boolean(run.outcome), undone: new Set(), next: null, results, mayAct };
  let [later, family, session, connected, frame] = [[], [], null, true, null];

  const [title, status, notes, report] = [h("h1"), h("p.row.muted"), h("div.stack"), h("div")];
  const [sums, gauges, details, branches, files, records] = [
    h("p.dotted.totals"),
    h("div.stack"),
    h("div"),
    h("div"),
    h("span.muted"),
    h("span.muted"),
  ];
  const subagents = box("Subagents", branches);
  const [activity, raw, patch, seal] = [
    timeline(journal, view, undoCall),
    recordList(journal),
    changes(runId, mayAct, fetchLater, redraw),
    signature(view.ended),
  ];
  const approvals = approvalList({ me, inbox, inInbox: false });
  const message = messageForm(me, run, view);
  const cancel = h("button.danger", { onclick: action(report, cancelRun) }, "Cancel run…");
  const review = h("button.primary", {
    onclick: () => (
      views.select(0),
      focus(approvals.element.querySelector(".approval:not(.settled)"))
    ),
  });
  const views = tabs(
    [
      ["Activity", [activity.element, approvals.element, message.element]],
      [["Changes", files], patch.element],
      [["Journal", records], raw.element],
    ],
    draw,
  );

  function draw() {
    frame = null;
    if (signal.aborted) return;
    const following = !view.ended && views.selected() === 0 && atBottom();
    const ids = new Set([runId, ...family.map(({ run_id }) => run_id)]);
    const isOurs = (approval) => ids.has(approval.run_id) || journal.pending.has(approval.id);
    const pending = inbox.pending?.filter(isOurs) ?? [];
    view.queued = run.queued && !journal.sandbox;
    refresh(title, preview(run.title, 300));
    refresh(
      status,
      runBadge(run.outcome, pending.length > 0 || journal.pending.size > 0, view.queued),
      run.outcome && pending.length > 0 && runBadge(null, true),
      h(
        "span.dotted",
        h("span", actor(run.actor)),
        h("time", { datetime: run.started_at }, date(run.started_at)),
        h("code", runId),
      ),
    );
    refresh(sums, totals(run, journal));
    refresh(notes, notices(run, { journal, view, session, connected, waits: pending.length > 0 }));
    const answerable = pending.filter((approval) => mayAnswer(me, approval)).length;
    refresh(review, `Review ${count(answerable, "approval")}`);
    if (view.ended && document.activeElement === cancel) focus(title);
    [cancel.hidden, review.hidden, subagents.hidden] = [
      view.ended || !mayAct,
      !answerable,
      !family.length,
    ];
    const takesMessages = !run.parent_run_id && session && session.state !== "dead";
    // A message stops a run that is going on. Afterwards, the session is still its owner's.
    message.element.hidden = !takesMessages || !(mayAct || view.ended);
    approvals.show(pending);
    message.update();
    refresh(gauges, usage(run, journal));
    refresh(details, runFacts(run, journal));
    refresh(branches, tree(runId, family, inbox));
    refresh(files, (patch.files() ?? run.changes?.files)?.length || null);
    refresh(records, journal.records.length || null);
    [activity.update, () => patch.update(run, later), raw.update][views.selected()]();
    if (following) scrollTo(0, document.documentElement.scrollHeight);
  }

  function redraw() {
    frame ??= requestAnimationFrame(draw);
  }

  function hear(event, data) {
    if (event === "record" && data.run_id === runId && data.seq > journal.records.length)
      journal.add(data);
    if (event === "text") journal.draft += data;
    if (event === "output") results.hearOutput(data);
    if (event === "result") results.hearResult(data);
    if (event === "connected" || event === "disconnected")
      [connected, journal.draft] = [event === "connected", ""];
    if (event.startsWith("approval_")) inbox.update();
    if (event === "aborted") fail(data, () => location.reload());
    if (event === "finished") {
      if (!view.ended) announce(`The run has ended: ${stateName(data.outcome)}`);
      [run, view.ended] = [data, true];
      journal.conclude(run.summary);
      seal.check(run, journal.records);
      fetchAtEnd();
      // Whether it was refused or broke down, the agent never saw what was typed.
      const isUnread = !["completed", "cancelled"].includes(run.outcome) && !journal.sandbox;
      if (isUnread) message.takeBack();
      if (isUnread && new Draft(me, "new").takeBack(runId))
        location.replace(query("#/new", { refused: runId }));
    }
    redraw();
  }

  function fail(error, retry) {
    fill(report, problem(error, retry));
  }

  function fetchAtEnd() {
    const retry = () => (fill(report), fetchAtEnd());
    Promise.all([fetchAround(), fetchLater()])
      .then(fetchSequel)
      .catch((error) => fail(error, retry));
  }

  /** An approval can outlast its run, and its answer starts the session's next. */
  async function fetchSequel() {
    if (await anyIsSettled([...journal.pending.values()], inbox.pending ?? [])) await fetchLater();
    const isHandedOver = (call) => stateOf(call) === "handed_over";
    const isAnswered = journal.hasLateAnswer || journal.settledForLater().length > 0;
    if (view.next || !(isAnswered || [...journal.calls.values()].some(isHandedOver))) return;
    view.next = await nextRun(run);
    await fetchAround();
  }

  /** What a run's own events do not tell. */
  async function fetchAround() {
    if (!view.ended) {
      const latest = await get(path`runs/${runId}/evidence`);
      if (!view.ended && !latest.outcome) run = latest;
    }
    await fetchSession();
    if (journal.delegates) family = await descendants(run);
    redraw();
  }

  /** A new session is dropped when its first run is refused, which may have happened just now. */
  async function fetchSession() {
    const dropped = (error) => (error.status === 404 ? null : Promise.reject(error));
    session = run.session_id && (await get(path`sessions/${run.session_id}`).catch(dropped));
  }

  async function fetchLater() {
    ({ later } = await get(path`runs/${runId}/journal`));
    journal.addLater(later);
    const undone = later.filter(
      ({ type, act, status }) => type === "act.finished" && act === "undo_call" && status === "ok",
    );
    const calls = undone.flatMap(({ call_id }) => journal.undoneWith(call_id));
    view.undone = new Set(calls.map(({ decided }) => decided.call_id));
    redraw();
  }

  async function cancelRun() {
    const text = h(
      "p",
      "The agent and its subagents stop. What they have changed so far stays in the patch.",
    );
    if (await confirm("Cancel this run?", "Cancel the run", text))
      await post(path`runs/${runId}/cancel`);
  }

  async function undoCall(call_id) {
    const text = undoing(journal.undoneWith(call_id));
    if (!(await confirm("Undo this call?", "Undo", text))) return;
    fill(report);
    await post(path`runs/${runId}/undo`, { call_id })
      .then(fetchLater)
      .catch((error) => (fail(error), focus(report)));
  }

  await fetchSession();
  follow(runId, signal, hear).catch((error) => fail(error));
  inbox.watch(signal, redraw);
  every(1000, signal, async () => view.ended || redraw());
  every(2000, signal, () => (view.ended ? fetchSequel() : fetchAround()));
  draw();
  return [
    h("header.heading", h("div", title, status, sums), h("div.row", review, cancel)),
    h("div.stack.notices", notes, report),
    h(
      "div.run",
      views.element,
      h(
        "aside.stack",
        { "aria-label": "About the run" },
        box("Usage", gauges),
        subagents,
        box("Signature", seal.element),
        box("Details", details),
      ),
    ),
  ];
}
