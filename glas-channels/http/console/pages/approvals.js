import { approvalList } from "../approval-list.js";
import { h, refresh } from "../dom.js";
import { count } from "../format.js";
import { empty, heading, loading } from "../widgets.js";

const AT_ONCE = 20;

export async function approvalsPage({ me, inbox, signal }) {
  const list = approvalList({ me, inbox, inInbox: true });
  const rest = h("div");
  inbox.watch(signal, () => {
    if (!inbox.pending) return refresh(rest, loading());
    const pending = inbox.waitingFor(me);
    const others = inbox.pending.length - pending.length;
    list.show(pending.slice(0, AT_ONCE));
    refresh(
      rest,
      !pending.length &&
        empty(
          "Nothing is waiting for you.",
          h("p", "When a rule asks, or an agent has a question, it appears here."),
        ),
      pending.length > AT_ONCE &&
        h("p.empty", `Behind these: ${count(pending.length - AT_ONCE, "more approval")}.`),
      others > 0 &&
        h(
          "p.note.quiet",
          `Waiting for someone else: ${count(others, "approval")}. `,
          h("a", { href: "#/runs?needs_approval=true" }, "See the runs"),
        ),
    );
  });
  return h(
    "div.form.wide",
    heading("Approvals", "Oldest first. Each waits until you answer or it expires."),
    list.element,
    rest,
  );
}
