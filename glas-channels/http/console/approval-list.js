// The cards of pending approvals, kept steady while others come and go.

import { approvalCard } from "./approval.js";
import { h } from "./dom.js";

const SETTLING = 500;

/** In the inbox a settled card stays, to say what became of it. A run's timeline says that itself. */
export function approvalList({ me, inbox, inInbox }) {
  const element = h("div.approvals");
  const cards = new Map();
  let timer;

  // Cards move when one above them closes, and a click must not land on another's button.
  function hold() {
    element.classList.add("settling");
    clearTimeout(timer);
    timer = setTimeout(() => element.classList.remove("settling"), SETTLING);
  }

  function onSettled(card, hasMoreToSay) {
    hold();
    inbox.update();
    if (inInbox || hasMoreToSay) return;
    if (card.contains(document.activeElement))
      element.closest("[tabindex]").focus({ preventScroll: true });
    card.remove();
  }

  function show(pending) {
    const ids = new Set(pending.map(({ id }) => id));
    for (const [id, card] of cards) if (!ids.has(id)) card.lookUp();
    for (const approval of pending) {
      if (cards.has(approval.id)) continue;
      const card = approvalCard(approval, { me, onSettled });
      cards.set(approval.id, card);
      element.append(card.element);
    }
  }

  return { element, show };
}
