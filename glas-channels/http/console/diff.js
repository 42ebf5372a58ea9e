// A unified diff, of which only what is opened is drawn.

import { h } from "./dom.js";
import { count, number } from "./format.js";
import { lazyDetails, paged, whole } from "./widgets.js";

const FILES = { size: 100, noun: "file" };
const LINES = { size: 500, noun: "line" };
const OPEN_LINES = 1000;
const BRIEF = { files: 3, lines: 14 };
const WIDEST = 1000;
const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

export function diff(patch) {
  const files = parse(patch);
  let room = OPEN_LINES;
  return paged(h("div.diff"), { ...FILES, total: files.length }, (start, end) =>
    files.slice(start, end).map((file) => {
      const open = room > 0;
      room -= Math.min(file.rows.length, LINES.size) + 10;
      return lazyDetails("details.file", summary(file), () => rows(file), open);
    }),
  );
}

/** The start of its first files, and whether there is more. */
export function briefDiff(patch) {
  const files = parse(patch);
  const shown = files.slice(0, BRIEF.files).map((file) => {
    const start = { rows: file.rows.slice(0, BRIEF.lines) };
    return lazyDetails("details.file", summary(file), () => rows(start), true);
  });
  const isCut = files.length > BRIEF.files || files.some(({ rows }) => rows.length > BRIEF.lines);
  return { element: h("div.diff", shown), isCut };
}

const summary = ({ name, notes, added, removed }) => [
  h("code.name", name || "Changes"),
  h("span.muted", notes.join(", ")),
  h(
    "span.tally",
    { role: "img", "aria-label": `${count(added, "line")} added, ${number(removed)} removed` },
    h("span.good", `+${number(added)}`),
    h("span.bad", `−${number(removed)}`),
  ),
];

const rows = (file) =>
  paged(h("div.lines"), { ...LINES, total: file.rows.length }, (start, end) =>
    file.rows
      .slice(start, end)
      .map(([kind, old, next, text]) =>
        h(
          `div.line.${kind}`,
          h("span.number", { "aria-hidden": "true" }, old),
          h("span.number", { "aria-hidden": "true" }, next),
          h("span", text),
        ),
      ),
  );

/** Every line but git's own headers and binary data becomes a row, understood or not. */
function parse(patch) {
  const files = [];
  let file, part, old, next;
  const begin = (name) => {
    files.push((file = { name, notes: [], rows: [], added: 0, removed: 0 }));
    part = "head";
  };
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    if (/^(# )?diff --git /.test(line)) {
      begin(nameIn(line.replace(/^# /, "")));
      continue;
    }
    if (!file) begin("");
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [part, old, next] = ["hunks", Number(hunk[1]), Number(hunk[2])];
    if (part === "binary" || (part === "head" && readHeader(file, line))) continue;
    if (line === "GIT binary patch") {
      part = "binary";
      file.notes.push("binary");
      continue;
    }
    const sign = part === "hunks" ? line[0] : "";
    file.added += sign === "+";
    file.removed += sign === "-";
    const before = sign === " " || sign === "-" ? old++ : null;
    const after = sign === " " || sign === "+" ? next++ : null;
    addRows(file, KINDS[sign] ?? "same", before, after, line);
  }
  return files;
}

function readHeader(file, line) {
  const [, what, mode] = /^(new file|deleted file|old|new) mode (\d+)$/.exec(line) ?? [];
  const kind = { 100644: "", 100755: "executable", 120000: "link" }[mode] ?? `mode ${mode}`;
  if (what === "new") file.notes.push(`now ${kind || `mode ${mode}`}`);
  if (what?.endsWith("file")) file.notes.push([what.split(" ")[0], kind].filter(Boolean).join(" "));
  if (!file.name && line.startsWith("+++ ")) file.name = line.replace(/^\+\+\+ (b\/)?/, "");
  return what || /^(index|---|\+\+\+) /.test(line);
}

/** A very long line takes several rows, so that a page of rows is bounded. */
function addRows(file, kind, old, next, line) {
  file.rows.push([kind, old, next, line.slice(0, whole(line, WIDEST))]);
  for (let start = WIDEST; start < line.length; start += WIDEST) {
    file.rows.push([kind, null, null, line.slice(whole(line, start), whole(line, start + WIDEST))]);
  }
}

/** The line names the path twice, and quotes an unusual one with its bytes in octal. */
function nameIn(line) {
  const both = line.slice("diff --git ".length);
  const name = both.slice((both.length + 1) / 2);
  if (!name.startsWith('"')) return name.slice("b/".length);
  const decode = (octal) =>
    new TextDecoder().decode(
      Uint8Array.from(octal.split("\\").slice(1), (byte) => parseInt(byte, 8)),
    );
  return name
    .slice('"b/'.length, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(["\\])/g, (_, octal, literal) => literal ?? decode(octal));
}
