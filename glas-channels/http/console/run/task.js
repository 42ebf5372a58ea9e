// What a run was asked to do. One that goes on after a late answer says which, and whose.

import { connection, get, isPassing, path } from "../api.js";
import { fill, h } from "../dom.js";
import { actor, preview } from "../format.js";
import { longText, runLink } from "../widgets.js";
import { Journal } from "./journal.js";
import { wording } from "./verbs.js";

const GOES_ON = /^glas\.resume:(\w+)$/;

/**
 * @param {{ description: string, idempotency_key?: string, session_id?: string }} request
 * @returns {HTMLElement}
 */
export function taskView({ description, idempotency_key, session_id }) {
  const text = longText("p.prose", description);
  const element = h("section.task", h("h2.label", "Task"), text);
  const earlierId = GOES_ON.exec(idempotency_key ?? "")?.[1];

  /** Anyone can choose such a key, so the earlier run must bear it out, and the text stays. */
  async function explain() {
    const earlier = await get(path`runs/${earlierId}/evidence`, {});
    if (earlier.session_id !== session_id) return;
    const { records, later } = await get(path`runs/${earlierId}/journal`, {});
    const journal = new Journal();
    for (const record of records) journal.add(record);
    journal.addLater(later);
    const answered = journal.settledForLater().filter(({ told }) => told.answer);
    fill(
      element,
      h("h2.label", "Task"),
      h(
        "p.prose",
        ["Goes on from ", runLink(earlierId, preview(earlier.title, 80))],
        answered.map((it, index) => [index ? ", and after " : " after ", answerWords(it)]),
      ),
      h("div.told.muted", "The agent was told:", text),
    );
  }

  function attempt() {
    explain().catch((error) => {
      if (isPassing(error)) connection.addEventListener("reached", attempt, { once: true });
    });
  }
  if (earlierId) attempt();
  return element;
}

/** @param {{ decided: import("./verbs.js").Decided, told: any }} answered */
function answerWords({ decided, told: { status, answer } }) {
  const { verb, subject } = wording(decided);
  const did = status === "approved" && decided.tool === "ask_user_question" ? "answered" : status;
  return [
    `${actor(answer.by)} ${did} `,
    h("strong", verb),
    subject && [" ", h("code", preview(subject, 300))],
    answer.comment && `, saying: ${answer.comment}`,
  ];
}
