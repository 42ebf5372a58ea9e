// What the pages with filters share. A form's values are kept in the address.

import { query } from "./api.js";
import { h } from "./dom.js";
import { field } from "./widgets.js";

/** How long typing must pause before a search starts, in milliseconds. */
const TYPING_PAUSE = 250;

const DAY = /^\d{4}-\d\d-\d\d$/;
const YES = /^(true|yes|on|1)$/i;

/** The browser's, in which the server is asked to read and give dates. */
export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export const chosen = (form) =>
  Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, `${value}`.trim()]));

/**
 * The fields of a form, filled in from the address.
 * @param {URLSearchParams} search
 */
export function fieldsOf(search) {
  /** @type {(label: string, name: string, attributes: object) => HTMLElement} */
  const input = (label, name, attributes) =>
    field(label, h("input", { name, value: search.get(name), ...attributes }), null);
  /** @type {(label: string, name: string) => HTMLElement} */
  function day(label, name) {
    // The address may have what the API takes and a date field would drop, such as `7d`.
    const isDay = !search.get(name) || DAY.test(search.get(name) ?? "");
    return input(label, name, isDay ? { type: "date", max: "9998-12-31" } : {});
  }
  /** @type {(name: string, value: string | null) => boolean} */
  const isOn = (name, value) => search.get(name) === value || YES.test(search.get(name) ?? "");
  const exact = { autocapitalize: "off", autocomplete: "off", spellcheck: "false" };
  return {
    title: () => input("Title", "search", { type: "search", placeholder: "Search" }),
    repo: () => input("Repo", "repo", { ...exact, placeholder: "A whole path, or a URL" }),
    actor: () => input("Actor", "actor", { ...exact, placeholder: "Such as atm:nightly" }),
    path: () => input("Changed file", "path", { ...exact, placeholder: "Such as src/auth" }),
    ref: () => input("Reference", "ref", { ...exact, placeholder: "Such as GOAL-12" }),
    dates: () => [day("From", "since"), day("To", "until")],
    /** @type {(label: string, name: string, options: string[][]) => HTMLElement} */
    select(label, name, options) {
      const option = (/** @type {string[]} */ [value, text]) =>
        h("option", { value, selected: value === search.get(name) }, text);
      return field(label, h("select", { name }, options.map(option)), null);
    },
    /** @type {(label: string, name: string, value: string | null) => HTMLElement} */
    check: (label, name, value) =>
      h(
        "label.check",
        h("input", { type: "checkbox", name, value, checked: isOn(name, value) }),
        label,
      ),
  };
}

/**
 * An error of the API's, with the names that the form has for its fields.
 * @param {{ message: string, hint: string }} error
 */
export const inFormTerms = (error) =>
  /^`since` .* is not before `until`/.test(error.message)
    ? { message: "From is later than To", hint: "change one of the two dates" }
    : error;

/**
 * On a phone, folds all fields but the first away behind a button, which says how many are set.
 * @param {HTMLFormElement} form
 */
export function foldable(form) {
  const button = h("button.fold", { type: "button", "aria-expanded": "false" });
  function tally() {
    const set = Object.values(chosen(form)).slice(1).filter(Boolean).length;
    button.textContent = set ? `Filters (${set})` : "Filters";
  }
  button.addEventListener("click", () => {
    button.ariaExpanded = String(button.ariaExpanded !== "true");
  });
  form.addEventListener("change", tally);
  form.firstElementChild?.after(button);
  tally();
  return form;
}

/**
 * Puts each change of `form` into the address, and calls `apply`. A search applies as it is typed,
 * and other text once it is whole: on Enter, or when its field is left.
 * @param {HTMLFormElement} form
 * @param {string} page
 * @param {AbortSignal} signal
 * @param {(values: Record<string, string>) => void} apply
 */
export function followForm(form, page, signal, apply) {
  const opened = location.hash.split("?")[0];
  let applied = JSON.stringify(chosen(form));
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  function changed() {
    clearTimeout(timer);
    const values = chosen(form);
    // A field also reports a change as its page goes, when the address is already another's.
    const isHere = [page, opened].includes(location.hash.split("?")[0]);
    if (signal.aborted || !isHere || JSON.stringify(values) === applied) return;
    applied = JSON.stringify(values);
    history.replaceState(null, "", query(page, values));
    apply(values);
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", changed);
  form.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement) || target.type !== "search") return;
    clearTimeout(timer);
    timer = setTimeout(changed, TYPING_PAUSE);
  });
}

/**
 * Gives a function that waits for the end of a click that has begun. A click is lost if what was
 * pressed moves or goes before the button is let go, and a press is what applies a typed filter.
 * @param {AbortSignal} signal
 * @returns {() => Promise<unknown>}
 */
export function afterClicks(signal) {
  let [over, end] = [Promise.resolve(), () => {}];
  /** @param {PointerEvent} event */
  function begin({ button, target }) {
    // A list of options opens at the press, and may keep the release to itself.
    if (button > 1 || !(target instanceof Element) || target.closest("form")) return;
    end();
    over = new Promise((resolve) => (end = resolve));
  }
  addEventListener("pointerdown", begin, { signal });
  for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
    // The click comes just after the release.
    addEventListener(name, () => setTimeout(end), { signal });
  }
  return () => over;
}
