// One approval: all that a person needs in order to answer, and the answer.

import { mayAnswer } from "./access.js";
import { get, path, post } from "./api.js";
import { diff } from "./diff.js";
import { announce, fill, focus, h, hides } from "./dom.js";
import { actor, date, json, preview } from "./format.js";
import { markdown } from "./markdown.js";
import { action, badge, explain, field, rule, runLink } from "./widgets.js";

const QUESTION = "glas.question";
const PLAN = "glas.plan-mode";
const HOST = "glas.unlisted-host";
const EDITS = ["write_file", "search_replace"];

const WORDS = {
  question: { title: "The agent asks", yes: "Answer", no: "Decline" },
  plan: { title: "The agent proposes a plan", yes: "Accept the plan", no: "Reject" },
  afterwards: {
    title: "May these changes stay?",
    yes: "Keep the changes",
    no: "Roll back",
    grant: "Keep for the session",
  },
  host: {
    title: "May the sandbox reach this host?",
    yes: "Allow for this run",
    no: "Deny",
    grant: "Allow for the session",
  },
  call: { title: "Approval needed", yes: "Approve", no: "Deny", grant: "Approve for the session" },
};

/** The titles of cards that no longer wait. */
const PAST_TITLES = {
  question: "The agent asked",
  plan: "The agent proposed a plan",
  afterwards: "Asked whether these changes may stay",
  host: "Asked whether the sandbox may reach this host",
  call: "Approval was asked",
};

/** What the common tools do. Any other goes by its name. */
const DEEDS = new Map([
  ["read_file", "Read a file"],
  ["write_file", "Write a file"],
  ["search_replace", "Edit a file"],
  ["grep", "Search files"],
  ["list_dir", "List files"],
  ["run_terminal_cmd", "Run a command"],
  ["start_command", "Start a background command"],
  ["command_output", "Check on a command"],
  ["stop_command", "Stop a command"],
  ["web_fetch", "Fetch a page"],
  ["web_search", "Search the web"],
  ["task", "Start a subagent"],
  ["skill", "Load a skill"],
  ["memory_search", "Search its notes"],
  ["memory_get", "Read a note"],
  ["memory_put", "Write a note"],
  ["memory_delete", "Delete a note"],
]);

const SETTLED = {
  approved: ["good", "Approved"],
  denied: ["bad", "Denied"],
  expired: ["bad", "Expired unanswered"],
  unattended: ["bad", "Denied: nobody to ask"],
  withdrawn: ["quiet", "Withdrawn"],
};

/** What became of an approval, and by whom. */
export function settlement({ status, answer, rule: id }) {
  const answered = status === "approved" && id === QUESTION;
  const [tone, word] = answered ? ["good", "Answered"] : (SETTLED[status] ?? ["quiet", status]);
  if (!answer) return { tone, word, text: word };
  const scope = answer.for_repo ? " for the repo" : answer.for_session ? " for the session" : "";
  const through = answer.in_advance ? "in advance, unseen" : answer.channel;
  const comment = answer.comment ? `: ${answer.comment}` : "";
  return {
    tone,
    word,
    text: `${word}${scope} by ${actor(answer.by)} (${through}, ${date(answer.at)})${comment}`,
  };
}

function kindOf({ rule: id, arguments: said, after_the_fact }) {
  if (id === QUESTION && typeof said?.question === "string") return "question";
  if (id === PLAN && typeof said?.plan === "string") return "plan";
  if (id === HOST) return "host";
  return after_the_fact ? "afterwards" : "call";
}

export function approvalCard(approval, { me, onSettled }) {
  const kind = kindOf(approval);
  const [run, ending, report] = [h("span", runLink(approval.run_id)), h("div.stack"), h("div")];
  const isCall = kind === "call" || kind === "afterwards" || kind === "host";
  const deed = DEEDS.get(approval.tool);
  const [title, expiry] = [h("h2"), h("span", `expires by ${date(approval.expires_at)}`)];
  const element = h(
    "article.card.stack.approval",
    { tabindex: -1 },
    h(
      "header",
      title,
      h(
        "p.dotted.muted",
        run,
        h("span", `for ${actor(approval.actor)}`),
        h("span", `asked ${date(approval.requested_at)}`),
        expiry,
      ),
    ),
    isCall ? [subject(approval), warnings(approval)] : markdown(approval.arguments[kind]),
    ending,
    report,
  );
  let state = "pending";

  function entitle(words) {
    const tool = isCall && kind !== "host" && (deed ?? approval.tool);
    fill(title, words, tool && [" ", h(deed ? "span.tool" : "code.tool", tool)]);
    element.ariaLabel = tool ? `${words}: ${tool}` : words;
  }

  /** `missed` says that this person was answering too, and that theirs is not what counts. */
  function settle(settled, missed = false) {
    state = "settled";
    const { tone, text } = settlement(settled);
    const unsent = missed && ending.querySelector("textarea")?.value.trim();
    const first = settled.answer ? "Another answer came first" : "It no longer waited";
    element.classList.add("settled");
    entitle(PAST_TITLES[kind]);
    expiry.remove();
    fill(
      ending,
      missed &&
        h(
          "p.note.warn",
          { role: "alert" },
          h("strong", `${first}, so yours does not count. `),
          unsent && `You had written: ${unsent}`,
        ),
      h(
        `p.note.${tone}`,
        text,
        settled.resumed_run_id && [" ", runLink(settled.resumed_run_id, "The session goes on.")],
      ),
      settled.resume_error && h("div.note.bad", explain(settled.resume_error)),
    );
    onSettled(element, missed || settled.resumed_run_id || settled.resume_error);
    return text;
  }

  async function answer(choice, comment) {
    state = "busy";
    try {
      announce(settle(await post(path`approvals/${approval.id}/answer`, { choice, comment })));
    } catch (error) {
      if (error.code !== "conflict") throw error;
      settle(await get(path`approvals/${approval.id}`), true);
    } finally {
      if (state === "busy") state = "pending";
    }
    if (element.isConnected) focus(ending);
  }

  /** Finds out why it has left the pending ones. */
  async function lookUp() {
    if (state !== "pending") return;
    state = "looking";
    const now = await get(path`approvals/${approval.id}`).catch(() => approval);
    // An answer that was given meanwhile finds out for itself.
    if (state !== "looking") return;
    if (now.status === "pending") state = "pending";
    else settle(now, Boolean(ending.querySelector("textarea")?.value.trim()));
  }

  const isPerson = me.actor.type === "adm";
  const whyNot = isPerson
    ? `Only ${actor(approval.actor)} or an operator can answer.`
    : "Only a person can answer, and this token is not an adm actor's.";
  entitle(WORDS[kind].title);
  fill(
    ending,
    mayAnswer(me, approval) ? form(approval, kind, report, answer) : h("p.note.quiet", whyNot),
  );
  // The id stands in for a title that cannot be had.
  get(path`runs/${approval.run_id}/evidence`).then(
    ({ title }) => fill(run, runLink(approval.run_id, preview(title, 80))),
    () => {},
  );
  return { element, lookUp };
}

/** The command and the other arguments, whole, less those that the diff of an edit stands for. */
function subject({ tool, arguments: said, diff: change }) {
  const fields = said?.constructor === Object ? Object.entries(said) : [["arguments", said]];
  const isCommand = ([name, value]) =>
    tool === "run_terminal_cmd" && name === "command" && typeof value === "string";
  const inDiff = ([name]) =>
    change && EDITS.includes(tool) && ["content", "old", "new"].includes(name);
  const rest = fields.filter((entry) => !isCommand(entry) && !inDiff(entry));
  return [
    fields.filter(isCommand).map(([, command]) => h("pre.command", command)),
    rest.length > 0 &&
      h(
        "dl.facts",
        rest.map(([name, value]) =>
          h(
            "div",
            h("dt", name),
            h("dd", h("code.value", typeof value === "string" ? value : json(value))),
          ),
        ),
      ),
    change && diff(change),
  ];
}

const holdsHidden = (value) =>
  typeof value === "string"
    ? hides(value)
    : Object(value) === value && Object.entries(value).flat().some(holdsHidden);

/** These come last, so that a long subject cannot push them away from the buttons. */
const warnings = (approval) => [
  holdsHidden([approval.arguments, approval.diff?.replaceAll("\r\n", "\n")]) &&
    h(
      "p.note.warn",
      h("strong", "Hidden characters. "),
      "They are shown above as escapes. Read with care.",
    ),
  approval.elevated &&
    h(
      "p.note.bad",
      h("strong", "Elevated. "),
      "This runs outside the sandbox, and cannot be undone.",
    ),
  approval.after_the_fact &&
    h(
      "p.note.warn",
      h("strong", "Already run. "),
      "Only its changes to these files can be taken back.",
    ),
  h("p.row", badge("warn", "Asked"), rule(approval.rule), h("span.muted", approval.reason)),
];

/** It is no `form`, so that Enter in the comment never approves. */
function form(approval, kind, report, answer) {
  const words = WORDS[kind];
  const comment = h("textarea", { rows: 1, maxlength: 4000 });
  const send = action(report, ({ currentTarget: { value } }) => {
    const text = comment.value.trim();
    if (kind === "question" && value === "approve" && !text)
      throw new Error("write an answer, or choose one");
    return answer(value, text || undefined);
  });
  const choose = (option) => () => ((comment.value = option), comment.focus());
  const options =
    kind === "question" &&
    Array.isArray(approval.arguments.options) &&
    approval.arguments.options.map(String);
  return h(
    "div.stack",
    options &&
      h(
        "div.row",
        { role: "group", "aria-label": "Suggested answers" },
        options.map((option) => h("button", { onclick: choose(option) }, option)),
      ),
    field(kind === "question" ? "Your answer" : "Comment for the agent (optional)", comment),
    h(
      "div.row",
      h("button.primary", { value: "approve", onclick: send }, words.yes),
      h("button.danger", { value: "deny", onclick: send }, words.no),
      words.grant &&
        h(
          "button",
          {
            value: "approve_for_session",
            onclick: send,
            title: `The same ${kind === "host" ? "host" : "call"} is not asked about again in this session`,
          },
          words.grant,
        ),
      kind === "host" &&
        approval.arguments.repo &&
        h(
          "button",
          {
            value: "approve_for_repo",
            onclick: send,
            title: "It holds for this actor's unattended runs too, until it is revoked",
          },
          "Always allow for this repo",
        ),
    ),
  );
}
