// A review: all that an apply or a branch would write, and what stays out of it.

import { diff } from "../diff.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { empty, paged } from "../widgets.js";

const LARGEST_SHOWN = 32 << 20;
const ITEMS = { size: 50, noun: "item" };

const CAPTIONS = {
  pending: ["An apply writes all of this.", "An apply would write no files."],
  branch: ["The branch changes all of this.", "The branch would change no files."],
  applied: ["This is what was applied. Nothing is left to apply.", "Nothing is left to apply."],
  sealed: [
    "There is nothing to apply to, so this is the run's own patch.",
    "There is nothing to apply to, and the run's own patch is empty.",
  ],
};

const LEFT_BECAUSE = {
  ignored: "ignored by git",
  too_large: "too large for checkpoints",
  remote: "ignored by git, and not brought back from the other machine",
  not_copied: "your ignored file of that name was never copied",
  dependencies: "among your installed dependencies",
  runs_on_host: "it would run by itself on your machine",
  unignores: "git would no longer ignore some files of yours",
  repository: "a repository's own folder, which is never written",
  conflict: "in conflict, and it cannot hold markers",
  uncommitted: "your own uncommitted change",
  not_in_git: "ignored by git, and not added to it",
  withheld: "your file was withheld from the agent, and stays as it is",
};

const list = (items, line) =>
  paged(h("ul"), { ...ITEMS, total: items.length }, (start, end) =>
    items.slice(start, end).map((item) => h("li", line(item))),
  );

const remark = (tone, title, items, line, wayOn) =>
  items.length > 0 &&
  h(`div.note.remark.${tone}`, h("strong", title), list(items, line), wayOn && h("p", wayOn));

const code = (text) => h("code", text);
const change = ({ path, status }) => [h("span.muted", `${status} `), code(path)];
const commit = ({ id, title }) => [code(id.slice(0, 12)), ` ${title}`];

const leftBehind = ({ path, reason, files }) => [
  code(path),
  files > 1 && ` (${number(files)} files)`,
  `: ${LEFT_BECAUSE[reason] ?? reason}`,
];

function remarks({ kind, conflicts, not_in_patch, left_behind, commits, other_refs, notes }) {
  const elsewhere =
    kind !== "sealed" && "The console does not apply these. The command line and the API can.";
  const canInclude = left_behind.some(({ reason }) => ["ignored", "too_large"].includes(reason));
  const made = count(commits.length, "commit");
  return [
    remark("bad", "The repo and the agent changed the same place in", conflicts, code),
    remark("warn", "Too large for the patch, though an apply writes them", not_in_patch, code),
    remark("warn", "Left behind", left_behind, leftBehind, canInclude && elsewhere),
    kind === "branch"
      ? remark("quiet", `The branch would hold ${made}`, commits, (held) => [
          commit(held),
          list(held.files, change),
        ])
      : remark(
          "quiet",
          `An apply makes no commits, and leaves out ${made} of the agent's`,
          commits,
          commit,
          "A branch keeps commits.",
        ),
    remark(
      "warn",
      "The agent's other branches and stashes",
      other_refs,
      ({ name, title }) => [code(name), ` ${title}`],
      elsewhere,
    ),
    notes.map((note) => h("p.note.quiet", note)),
  ];
}

function patch({ files, patch, patch_base64 }) {
  if ((patch ?? patch_base64).length > LARGEST_SHOWN) {
    const wayOn = h("p", "The command line and the API give all of it.");
    return [empty("The patch is over 32 MiB.", wayOn), list(files, change)];
  }
  const bytes = () => Uint8Array.from(atob(patch_base64), (byte) => byte.charCodeAt(0));
  const text = patch ?? new TextDecoder().decode(bytes());
  return text && diff(text);
}

/** What `GET runs/{id}/diff` gave. */
export function reviewView(review) {
  const caption = CAPTIONS[review.kind]?.[review.files.length ? 0 : 1];
  return h("div.stack", h("p.muted", caption), remarks(review), patch(review));
}
