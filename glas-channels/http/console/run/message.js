// Saying something more to a run's session, which starts its next run.

import { path } from "../api.js";
import { h, refresh } from "../dom.js";
import { Draft } from "../drafts.js";
import { action, field, runAddress, submitOnEnter } from "../widgets.js";

export function messageForm(me, run, view) {
  const draft = new Draft(me, run.session_id);
  const keep = () => (draft.fields = { text: text.value });
  const text = h("textarea", { required: true, rows: 2, onkeydown: submitOnEnter, oninput: keep });
  const [button, help, report] = [h("button"), h("small.muted"), h("div")];
  text.value = draft.fields.text ?? "";

  async function send() {
    const address = path`sessions/${run.session_id}/messages?approvals=wait`;
    keep();
    const runId = await draft.send(address, { text: text.value }, { interrupt: !view.ended });
    location.hash = runAddress(runId);
  }

  /** Puts back the message that started this run, if this tab sent it. */
  function takeBack() {
    if (draft.takeBack(run.run_id)) text.value = draft.fields.text;
  }

  function update() {
    refresh(button, view.ended ? "Send" : "Interrupt and send");
    refresh(
      help,
      view.ended
        ? "It starts the session's next run."
        : "This run stops, and the next goes on from there.",
    );
  }

  const element = h(
    "form.stack.message",
    { onsubmit: action(report, send) },
    field("Message to the agent", text),
    report,
    h("div.row", button, help),
  );
  return { element, update, takeBack };
}
