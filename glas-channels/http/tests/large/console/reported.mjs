// How the timeline draws an outside agent's calls, from records that are made up here.

import assert from "node:assert/strict";

import { page, scene } from "./browser.mjs";

/** The records of one call. */
const made = (call_id, tool, said, end, parent_call_id) => [
  { type: "tool.decided", call_id, tool, arguments: said, decision: "allow", parent_call_id },
  { type: "tool.finished", call_id, status: "ok", files: [], reported_by_agent: true, ...end },
];
const ran = (command, ...rest) => made(command, "run_terminal_cmd", { command }, ...rest);
const replied = (text, input, parent_call_id) => ({
  type: "model.replied",
  text,
  usage: { input, output: 0 },
  parent_call_id,
});

const both = { result_digest: "result", output_digest: "output" };
const changed = { checkpoint: 1, files: [{ path: "n.txt", status: "added" }] };
const POLL = { command: "", input_to: 7, running_command: "slow" };
const RECORDS = [
  replied("", 900),
  ...made("agent", "task", { title: "Check", prompt: "Go" }, {}),
  replied("I will check.", 5, "agent"),
  ...ran("test", { ...both, exit_status: 0 }, "agent"),
  ...ran("hang", { ...both, status: "error", timed_out: true, output_end_lost: true }),
  ...ran("wait", { status: "unknown", output_end_lost: true }),
  ...made("write", "write_file", { path: "n.txt" }, { ...changed, shared_with: ["append"] }),
  ...ran("append", { ...changed, shared_with: ["write"] }),
  ...ran("slow", { still_running: true }),
  ...made("poll", "run_terminal_cmd", POLL, { status: "error", exit_status: 1 }),
];
const OUTPUTS = { test: "3 passed", hang: Array.from({ length: 30 }, (_, at) => at).join("\n") };

await scene("an outside agent's calls are told as they were", null, async () => {
  const { rows, dialog, context } = await page.evaluate(
    async ([records, outputs]) => {
      const { h } = await import("/console/dom.js");
      const { undoing } = await import("/console/run/call.js");
      const { Journal } = await import("/console/run/journal.js");
      const { Results } = await import("/console/run/results.js");
      const { timeline } = await import("/console/run/timeline.js");
      const [journal, results] = [new Journal(), new Results("run", AbortSignal.abort(), () => {})];
      for (const record of records) journal.add(record);
      for (const [call_id, text] of Object.entries(outputs)) {
        results.hearResult({ run_id: "run", call_id, text, is_cut: false });
      }
      const { element, update } = timeline(journal, { ended: true, undone: new Set(), results });
      update();
      return {
        rows: [...element.querySelectorAll("ol > li")].map((row) => row.textContent),
        dialog: h("div", undoing(journal.undoneWith("append"))).textContent,
        context: journal.context.tokens,
      };
    },
    [RECORDS, OUTPUTS],
  );
  const [, said, test, hang, wait, , append, slow, poll] = rows;
  assert.match(said, /^↳ Subagent: Check.*I will check\.$/);
  assert.match(test, /^↳ Subagent: Check.*3 passed$/);
  assert.match(hang, /^Timed out.*0\n1\n.*19The end of its output was not kept/s);
  assert.match(wait, /^Cut off.*Its output was not kept/);
  assert.match(append, /1 file changed, with any changes of 1 other call/);
  assert.match(slow, /^Not finished.*slow/);
  assert.match(poll, /^Exit 1.*Wait for.*slow/);
  assert.match(dialog, /2 calls.*Write n\.txt.*Run append.*n\.txt/);
  assert.equal(context, 900);
});
