// Saying something more to a run's session, which starts its next run.

import { path, post } from "../api.js";
import { h, refresh } from "../dom.js";
import { action, field, runAddress, submitOnEnter } from "../widgets.js";

export function messageForm(run, view) {
  const text = h("textarea", { required: true, rows: 2, onkeydown: submitOnEnter });
  const [button, help, report] = [h("button"), h("small.muted"), h("div")];

  async function send() {
    const { run_id } = await post(path`sessions/${run.session_id}/messages?approvals=wait`, {
      text: text.value,
      interrupt: !view.ended,
    });
    location.hash = runAddress(run_id);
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
  return { element, update };
}
