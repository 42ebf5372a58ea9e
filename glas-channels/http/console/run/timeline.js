// What the agent said and did, in order. Only the latest stretch of a long run is drawn.

import { arrange, fill, focus, h, refresh } from "../dom.js";
import { count, preview } from "../format.js";
import { latestMarkdown, markdown } from "../markdown.js";
import { callRow } from "./call.js";
import { isNotable } from "./state.js";
import { taskView } from "./task.js";
import { wording } from "./verbs.js";

const STRETCH = 150;

export function timeline(journal, view, undoCall) {
  const [task, draft, nothing] = [h("div"), h("div"), h("div")];
  const list = h("ol.timeline", { "aria-label": "Timeline" });
  const notable = h("input", { type: "checkbox", onchange: () => ((first = null), update()) });
  const earlier = h("button.more", { onclick: showEarlier });
  const rows = new WeakMap();
  /** The first entry drawn, once the reader has asked for more than the latest. */
  let first = null;
  let [start, request] = [0, null];

  function showEarlier() {
    const anchor = list.firstElementChild;
    first = Math.max(0, start - STRETCH);
    update();
    focus(anchor);
  }

  function row(entry) {
    if (!rows.has(entry)) {
      const call = entry.decided && callRow(entry, view);
      const speaker = `The ${entry.parent ? "subagent" : "agent"} says: `;
      const text = entry.text && h("div.said", h("span.unseen", speaker), markdown(entry.text));
      const work = entry.parent && preview(wording(entry.parent.decided).subject, 80);
      rows.set(entry, {
        call,
        element: h(
          entry.parent ? "li.delegated" : "li",
          entry.parent && h("small.muted", `↳ Subagent: ${work}`),
          call?.element ?? text ?? h(`p.aside.${entry.tone}`, entry.note),
        ),
      });
    }
    const drawn = rows.get(entry);
    const { ended, undone, next, results } = view;
    const isHeard = Boolean(entry.decided && results.heard(entry));
    const version = [entry.version, isHeard, ended, undone.size, next, results.version];
    // One that goes on has a clock, and may have printed more.
    if (drawn.version !== version.join() || !(entry.finished || ended)) drawn.call?.update();
    drawn.version = version.join();
    return drawn.element;
  }

  function update() {
    if (request !== journal.request) {
      request = journal.request;
      fill(task, taskView(request));
    }
    const entries = journal.entries.filter(
      (entry) => !notable.checked || (entry.decided ? isNotable(entry) : entry.tone === "bad"),
    );
    const latest = Math.max(0, entries.length - STRETCH);
    // Rows do not leave from under a reader who is in them.
    const reading = list.contains(document.activeElement) && latest - start < 10 * STRETCH;
    start = first ?? (reading ? start : latest);
    arrange(list, entries.slice(start).map(row));
    earlier.hidden = start === 0;
    refresh(earlier, `Show earlier: ${count(start, "step")} not shown`);
    const arriving = !view.ended && !notable.checked && journal.draft;
    refresh(draft, arriving && h("div.said.arriving", latestMarkdown(arriving)));
    const quiet = notable.checked
      ? "Nothing was asked, denied or failed."
      : view.ended
        ? "The agent never began."
        : view.queued
          ? "The server has as many runs at work as it takes. This one waits for its turn."
          : "Starting…";
    refresh(nothing, !entries.length && h("p.empty", quiet));
  }

  list.addEventListener(
    "click",
    (event) => event.target.dataset.undo && undoCall(event.target.dataset.undo),
  );
  const filter = h("label.check.muted", notable, "Only what was asked, denied or failed");
  return { element: h("div.activity", task, filter, earlier, list, draft, nothing), update };
}
