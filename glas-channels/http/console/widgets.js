// The small parts that every page uses.

import { connection, isPassing } from "./api.js";
import { announce, fill, focus, h } from "./dom.js";
import { count, number } from "./format.js";
import { inBrowserTerms } from "./hints.js";

const TEXT_PIECE = 20_000;

/** A word whose tone, one of `good`, `warn`, `bad`, `live` and `quiet`, repeats what it says. */
export const badge = (tone, label) => h(`span.badge.${tone}`, label);

const STATES = {
  queued: ["quiet", "Queued"],
  running: ["live", "Running"],
  waiting: ["warn", "Needs approval"],
  completed: ["good", "Completed"],
  failed: ["bad", "Failed"],
  refused: ["bad", "Refused"],
  limit_exceeded: ["bad", "Limit exceeded"],
  interrupted: ["bad", "Interrupted"],
  cancelled: ["quiet", "Cancelled"],
};

export const stateName = (state) => STATES[state]?.[1] ?? state;

export function runBadge(outcome, waiting = false, queued = false) {
  const state = outcome ?? (queued ? "queued" : waiting ? "waiting" : "running");
  return badge(STATES[state]?.[0] ?? "quiet", stateName(state));
}

export const rule = (id) => h("span.rule", "by rule ", h("code", id));

export const runAddress = (id) => `#/runs/${encodeURIComponent(id)}`;
export const runLink = (id, label = id) => h("a", { href: runAddress(id) }, label);

export const heading = (title, lead, ...actions) =>
  h("header.heading", h("div", h("h1", title), lead && h("p.muted", lead)), actions);

export const loading = () => h("p.empty.loading", { role: "status" }, "Loading…");
export const empty = (title, ...rest) => h("div.empty", h("strong", title), rest);

/** An id, an actor, a path or a file's name at its start keeps its letter case. */
const sentence = (text) =>
  /^\S*?(?:[_/@\d]|[.:]\S)/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);

const withCode = (text) =>
  text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? h("code", piece) : piece));

/** An error's cause and its fix. */
export function explain({ message, hint }) {
  const fix = inBrowserTerms(hint ?? "");
  return [h("strong", withCode(sentence(message))), fix && h("p", withCode(sentence(fix)))];
}

/** An error that came of the server being away goes when it is back, and `retry` is then called. */
export function problem(error, retry) {
  const element = h(
    "div.note.bad",
    { role: "alert" },
    explain(error),
    retry && h("button", { type: "button", onclick: retry }, "Try again"),
  );
  function recover() {
    if (!element.isConnected) return;
    if (retry) return retry();
    const advice = "The server is back. What you sent may not have arrived, so try again.";
    element.replaceWith(h("p.note.quiet", { role: "status" }, advice));
  }
  if (isPassing(error)) connection.addEventListener("reached", recover, { once: true });
  return element;
}

/** Fills `element` with what `make` gives, or with its error and a way to try again. */
export async function load(element, make) {
  fill(element, loading());
  try {
    fill(element, await make());
  } catch (error) {
    fill(
      element,
      problem(error, () => load(element, make)),
    );
  }
}

/** A listener that runs `work` once at a time, and shows its error in `report`. */
export function action(report, work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    // A disabled button would lose the focus.
    const button = event.submitter ?? event.currentTarget;
    busy = true;
    button.ariaBusy = "true";
    fill(report);
    try {
      await work(event);
    } catch (error) {
      fill(report, problem(error));
    }
    busy = false;
    button.ariaBusy = null;
  };
}

let fields = 0;

export function field(label, control, help) {
  control.id = `field-${++fields}`;
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  return h(
    "div.field",
    h("label", { for: control.id }, label),
    control,
    help && h("small.muted", { id: `${control.id}-help` }, help),
  );
}

/** Lets Ctrl-Enter and Command-Enter send the form of a text area. */
export function submitOnEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit();
}

/** Name and value pairs, less those without a value. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs
      .filter(([, value]) => value)
      .map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

/** Asks in a dialog, and gives whether the answer was yes. */
export function confirm(title, verb, ...body) {
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h(
      "form.stack",
      { onsubmit: (event) => (event.preventDefault(), dialog.close("yes")) },
      h("h2", title),
      body,
      h(
        "div.row.end",
        h("button", { type: "button", onclick: () => dialog.close() }, "Go back"),
        h("button.primary", verb),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/** Puts `total` items into `list`, `size` at a time, with a button for the next ones. */
export function paged(list, { total, size, noun }, render) {
  let shown = 0;
  const button = h("button.more", { type: "button" });
  const extend = () => {
    const end = Math.min(total, shown + size);
    list.append(...render(shown, end));
    shown = end;
    fill(button, `Show more: ${count(total - shown, noun)} not shown`);
  };
  button.addEventListener("click", () => {
    extend();
    announce(`${number(shown)} of ${count(total, noun)} shown`);
    if (shown < total) return;
    focus(list.lastElementChild ?? list, { preventScroll: true });
    button.remove();
  });
  extend();
  return [list, shown < total && button];
}

/** Text of any length, a piece at a time. */
export const longText = (selector, text) =>
  paged(h(selector), { total: text.length, size: TEXT_PIECE, noun: "character" }, (start, end) => [
    h("span", text.slice(whole(text, start), whole(text, end))),
  ]);

/** `index`, moved off the middle of a surrogate pair. */
export const whole = (text, index) => (text.codePointAt(index - 1) > 0xffff ? index + 1 : index);

/** A disclosure whose body is made when it is first opened. */
export function lazyDetails(selector, summary, body, open = false) {
  const details = h(selector, { open }, h("summary", summary));
  const build = () => details.append(h("div.body", body()));
  if (open) build();
  else details.addEventListener("toggle", build, { once: true });
  return details;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
