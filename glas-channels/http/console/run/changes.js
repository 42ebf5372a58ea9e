// A run's changes: reviewing them, applying them and taking that back.

import { get, path, post, query, request } from "../api.js";
import { announce, fill, focus, h, refresh } from "../dom.js";
import { actor, count, date } from "../format.js";
import { action, confirm, empty, field, load, save } from "../widgets.js";
import { reviewView } from "./review.js";

const ACTS = {
  apply: () => "Applied to the repo's files",
  unapply: () => "The apply was taken back",
  branch: ({ name }) => `Applied as the branch ${name}`,
  undo_call: ({ call_id }) => `Call ${call_id} was undone`,
};

/** `acted` is called after each act, to fetch the chain of later acts anew, and `redraw` after each review. */
export function changes(runId, mayAct, acted, redraw) {
  const [element, history, report, body] = [h("div.stack"), h("ul.acts"), h("div"), h("div")];
  const button = (selector, work, label) => h(selector, { onclick: action(report, work) }, label);
  const buttons = {
    apply: button("button.primary", apply, "Apply to the repo…"),
    markers: button("button", applyWithMarkers, "Apply with conflict markers…"),
    undo: button("button", undo, "Undo the apply…"),
    branch: button("button", branch, "Apply as a branch…"),
    download: button("button", download, "Download sealed patch"),
  };
  const ofSubagent = h("p.muted", "A subagent's changes are applied with its parent's.");
  /** The review on the screen, and how many later records there were when it was asked for. */
  let [shown, asOf] = [null, null];

  const review = (choices = {}) => get(query(path`runs/${runId}/diff`, choices));

  async function act(verb, choices) {
    try {
      const { files, output, notes = [] } = await post(path`runs/${runId}/${verb}`, choices);
      announce(`Done: ${count(files.length, "file")} changed`);
      const said = [!files.length && "No files were changed.", output, ...notes].filter(Boolean);
      fill(
        report,
        said.map((text) => h("p.note.quiet", text)),
      );
    } finally {
      // An act that fails has most often found that the review is out of date.
      await acted().finally(() => ((asOf = null), redraw()));
    }
  }

  async function apply() {
    const { files, digest } = shown;
    const text = `This writes the ${count(files.length, "file")} shown. If the repo or the session has changed so that anything else would be written, nothing changes.`;
    if (await confirm("Apply to the repo?", "Apply", h("p", text)))
      await act("apply", { reviewed: digest });
  }

  async function applyWithMarkers() {
    const marked = await review({ conflicts: "markers" });
    if (await confirm("Apply with conflict markers?", "Apply", reviewView(marked)))
      await act("apply", { conflicts: "markers", reviewed: marked.digest });
  }

  async function undo() {
    const text =
      "The repo's files get their earlier contents. If an edit since is in the way, nothing changes.";
    if (await confirm("Take the apply back?", "Undo", h("p", text))) await act("undo", {});
  }

  async function branch() {
    const name = h("input", { required: true, value: `glas/${runId}`, autocapitalize: "off" });
    const held = await review({ branch: name.value });
    const parts = [
      h("p", "The repo gets a new branch. Its files and its other branches stay as they are."),
      field("Branch name", name),
      reviewView(held),
    ];
    if (await confirm("Apply as a branch", "Create the branch", parts))
      await act("apply", { branch: name.value.trim(), reviewed: held.digest });
  }

  async function download() {
    save(await (await request(path`runs/${runId}/patch`)).blob(), `${runId}.patch`);
  }

  /** Each review has an element of its own, so that a slow one cannot replace a newer one. */
  function reviewAnew() {
    const place = h("div");
    shown = null;
    fill(body, place);
    load(place, async () => {
      const latest = await review();
      if (body.contains(place)) shown = latest;
      redraw();
      return reviewView(latest);
    });
  }

  function update(run, later) {
    if (!run.outcome)
      return refresh(
        element,
        empty(
          "The diff comes when the run ends.",
          h("p", "Until then, each call shows its own diff."),
        ),
      );
    if (run.outcome === "refused") return refresh(element, empty("This run has no patch."));
    if (!element.contains(body))
      fill(element, h("div.row", Object.values(buttons)), ofSubagent, report, history, body);
    if (asOf !== later.length) reviewAnew();
    asOf = later.length;

    const done = later.filter(({ type, status }) => type === "act.finished" && status === "ok");
    const times = (wanted) => done.filter(({ act }) => act === wanted).length;
    const [pending, inConflict] = [shown?.kind === "pending", shown?.conflicts.length > 0];
    const offered = {
      apply: pending && !inConflict && shown.files.length > 0,
      markers: pending && inConflict,
      undo: times("apply") > times("unapply"),
      branch: shown && shown.kind !== "sealed" && shown.files.length + shown.commits.length > 0,
      download: run.changes?.files.length > 0,
    };
    const focused = Object.values(buttons).find((it) => it === document.activeElement);
    for (const [name, it] of Object.entries(buttons))
      it.hidden = !offered[name] || !(mayAct || name === "download");
    if (focused?.hidden) focus(element, { preventScroll: true });
    ofSubagent.hidden = !run.parent_run_id;
    const line = (record) =>
      h(
        "li",
        ACTS[record.act]?.(record) ?? record.act,
        h("span.muted", ` by ${actor(record.actor)}, ${date(record.time)}`),
      );
    refresh(history, done.map(line));
  }

  return { element, update, files: () => shown?.files };
}
