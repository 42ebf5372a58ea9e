import { checkedProfiles, query } from "../api.js";
import { h } from "../dom.js";
import { badge, empty, explain, facts, heading } from "../widgets.js";

const READINESS = {
  ready: ["good", "Ready"],
  unverified: ["warn", "Unverified"],
  blocked: ["bad", "Blocked"],
};

export const canRun = (profile) =>
  profile.enabled && !profile.refusal && profile.readiness !== "blocked";

export function readiness(profile) {
  if (profile.enabled === false) return badge("quiet", "Disabled");
  if (profile.refusal) return badge("bad", "Cannot run");
  return badge(...(READINESS[profile.readiness] ?? ["quiet", profile.readiness]));
}

export async function profilesPage() {
  const rank = (profile) => (canRun(profile) ? Number(profile.readiness !== "ready") : 2);
  const sorted = (await checkedProfiles()).sort((one, other) => rank(one) - rank(other));
  return [
    heading(
      "Profiles",
      "Each fixes an agent, a model, a sandbox, rules and limits. An unverified one has no current proof.",
    ),
    sorted.length ? h("div.profiles", sorted.map(card)) : empty("Your token gives no profile."),
  ];
}

const card = (profile) =>
  h(
    "article.card.stack",
    { "aria-label": profile.ref },
    h("header.row.apart", h("h2", profile.ref), readiness(profile)),
    h("p", profile.description),
    facts([
      ["Agent", profile.rein],
      ["Model", profile.model],
      ["Sandbox", profile.sandbox],
    ]),
    profile.refusal
      ? h("div.note.bad", explain(profile.refusal))
      : profile.reason && h("small.muted", profile.reason),
    h(
      "footer.row",
      canRun(profile) &&
        h("a.button", { href: query("#/new", { profile: profile.ref }) }, "Start a run"),
      h(
        "a.button.plain",
        { href: query("#/runs", { profile: profile.ref.split("@")[0] }) },
        "See its runs",
      ),
    ),
  );
