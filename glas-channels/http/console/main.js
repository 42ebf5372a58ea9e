// Signing in and out, the navigation, and which page an address shows.

import { connection, forgetToken, get, isPassing, token } from "./api.js";
import { announce, fill, focus, h, refresh, visible } from "./dom.js";
import { forgetDrafts } from "./drafts.js";
import { actor, count } from "./format.js";
import { Inbox } from "./inbox.js";
import { approvalsPage } from "./pages/approvals.js";
import { profilesPage } from "./pages/profiles.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { signInPage } from "./pages/sign-in.js";
import { startPage } from "./pages/start.js";
import { usagePage } from "./pages/usage.js";
import { empty, heading, loading, problem } from "./widgets.js";

const SECTIONS = { runs: "Runs", approvals: "Approvals", usage: "Usage", profiles: "Profiles" };
const PAGES = {
  runs: runsPage,
  approvals: approvalsPage,
  usage: usagePage,
  profiles: profilesPage,
  new: startPage,
};

const RETRY = 3000;
const app = document.getElementById("app");
let session = new AbortController();

function signOut(reason) {
  session.abort();
  forgetToken();
  // Only a token that lapsed gives a reason, and what was being typed then waits for its author.
  if (!reason) forgetDrafts();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = "Sign in · Glas";
  fill(app, signInPage(reason, enter));
  app.querySelector("input").focus();
}

async function resume() {
  if (!token()) return signOut();
  fill(app, loading());
  try {
    enter(await get("me"));
  } catch (error) {
    if (error.status === 401) return;
    const retry = () => (clearTimeout(timer), resume());
    const timer = isPassing(error) && setTimeout(retry, RETRY);
    fill(app, h("main.narrow", problem(error, retry)));
  }
}

function enter(me) {
  session = new AbortController();
  const { signal } = session;
  const inbox = new Inbox(signal);
  const [navigation, offline, main] = [
    h("nav", { "aria-label": "Main" }),
    h("div", { role: "status" }),
    h("main"),
  ];
  let page = new AbortController();
  let waiting = 0;

  function drawFrame() {
    const pending = inbox.waitingFor(me).length;
    if (pending > waiting) announce(`${count(pending, "approval")} waiting`);
    waiting = pending;
    refresh(navigation, links(address().section, pending));
    refresh(
      offline,
      inbox.error && h("p.offline", `Not up to date: ${inbox.error.message}. Trying again…`),
    );
    const title = visible(main.querySelector("h1")?.textContent ?? "Loading");
    document.title = `${pending ? `(${pending}) ` : ""}${title} · Glas`;
  }

  async function route() {
    page.abort();
    page = new AbortController();
    const { section, id, search } = address();
    const context = { me, inbox, id, search, signal: AbortSignal.any([signal, page.signal]) };
    const make =
      section === "runs" && id ? runPage : Object.hasOwn(PAGES, section) ? PAGES[section] : lost;
    fill(main, loading());
    drawFrame();
    const content = await make(context).catch((error) => [
      heading("This page did not load"),
      problem(error, route),
    ]);
    if (context.signal.aborted) return;
    fill(main, content);
    scrollTo(0, 0);
    focus(main.querySelector("h1"), { preventScroll: true });
    drawFrame();
  }

  fill(
    app,
    h("button.skip", { onclick: () => focus(main) }, "Skip to the content"),
    h(
      "header.bar",
      h("a.brand", { href: "#/runs" }, h("img", { src: "console/icon.svg", alt: "" }), "Glas"),
      navigation,
      h("span.who.muted", actor(me.actor), me.operator && " · operator"),
      h("button.plain", { onclick: () => signOut() }, "Sign out"),
    ),
    offline,
    main,
  );
  inbox.watch(signal, drawFrame);
  addEventListener("hashchange", route, { signal });
  route();
}

function address() {
  const [place, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id] = place.split("/");
  return { section: section || "runs", id, search: new URLSearchParams(search) };
}

const links = (current, pending) =>
  Object.entries(SECTIONS).map(([section, name]) =>
    h(
      "a",
      { href: `#/${section}`, "aria-current": section === current && "page" },
      name,
      section === "approvals" &&
        pending > 0 &&
        h("span.pending", pending, h("span.unseen", " waiting")),
    ),
  );

const lost = async () => [
  heading("No such page"),
  empty("Nothing is here.", h("a", { href: "#/runs" }, "See the runs")),
];

connection.addEventListener("rejected", () => signOut("Your token has expired or was revoked."));
// Signing out in one tab signs out the others that shared its token.
addEventListener("storage", ({ oldValue }) => oldValue && !token() && signOut());
resume();
