// What a run's page shows of calls and of the agent's text. `results.rs` has the model's side.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";

import {
  GLAS,
  PROFILE,
  REPO,
  api,
  call,
  close,
  download,
  fitsAPhone,
  glas,
  heading,
  named,
  open,
  page,
  scene,
  see,
  signIn,
  stands,
  startServer,
  startWithCurl,
  stopServer,
} from "./browser.mjs";

const output = (row) => row.locator("pre.output:visible").first().innerText();
const transcripts = [];
page.on("request", (request) => {
  const [, asked] = /\/transcript(.*)/.exec(request.url()) ?? [];
  if (asked !== undefined) transcripts.push(asked.split("=")[0]);
});

await open("runs");
await signIn();
await import("./markdown.mjs");
await import("./reported.mjs");

await scene(
  "a command's output comes as it is printed, and stays when it is cut off",
  null,
  async () => {
    await open(`runs/${startWithCurl("Tick")}`);
    const row = call("sleep 0.1");
    await stands(row, "Running");
    const [, seen] = /tick (\d+)$/.exec(await output(row));
    await row
      .locator("pre")
      .filter({ hasNotText: new RegExp(`tick ${seen}$`) })
      .waitFor();
    await see(/^\d+s$/, row);
    await named("button", "Cancel run…").click();
    await named("button", "Cancel the run").click();
    await stands(row, "Cut off");
    await page.reload();
    await see(/tick \d+$/, row);
  },
);

await scene("a subagent's output shows in the call that started it", null, async () => {
  const runId = startWithCurl("Hand down");
  await open(`runs/${runId}`);
  await see(/tick \d+$/, call("Delegate"));
  await api(`runs/${runId}/cancel`, {});
});

await scene("an ended run's results come in one request", null, async () => {
  const runId = startWithCurl("Inspect");
  await api(`runs/${runId}/evidence?wait=120`);
  transcripts.length = 0;
  await open(`runs/${runId}`);
  await heading("Inspect");

  await see("eslint-of-this-repo: not found", call("tail -40"));
  await stands(call("tail -40"), "Exit 0");
  await stands(call("exit 3"), "Exit 3");
  assert.match(await output(call("exit 3")), /^case 22\n.*case 40\n\[Failed/s);
  assert.equal(await output(call("printf")), "red\n100%");
  assert.equal(await output(call("seq 120000")), "119996\n119997\n119998\n119999\n120000");
  await see("+print('goodbye')", call("Edit"));
  const todos = await call("to-do list").getByRole("listitem").allTextContents();
  assert.deepEqual(todos, [
    "☑Done: Run the tests",
    "▶Under way: Fix the greeting",
    "☐To do: Report",
  ]);
  assert.match(await call("git push").innerText(), /^Denied.*(very-long-){50}main.*no-push/s);
  await stands(call("guarded.txt"), "Rolled back");
  await see("Rolled back by rule guard: 1 file (guarded.txt)");
  assert.equal(await page.locator(".call .badge.good").count(), 0);
  assert.equal(await page.locator(".call .rule").count(), 1);
  assert.deepEqual(transcripts, [""]);

  await see(
    /1 failed.*1 denied.*1 rolled back.*1 file changed.*2,165 tokens.*\$0\.2165.*context 1% full/,
  );
  await see("2,000 of 200,000", named("region", "Usage"));
  assert.match(await page.locator(".heading time").innerText(), /\d{4}/);
  await named("heading", "Findings").waitFor();
  await see("see the docs (https://docs.example/lint).");
  assert.equal(await page.locator(".said :is(a, img)").count(), 0);
  await fitsAPhone();
});

await scene("a call opens to all that it printed, at its end", null, async () => {
  await named("button", "Show all 41 lines").click();
  await see(/^case 1\s/, call("exit 3"));
  await see("with exit status 3", call("exit 3"));

  const row = call("seq 120000");
  await named("button", "Show all of it", row).click();
  await see("What the model was given", row);
  assert.deepEqual(transcripts, ["", "?call"]);
  const printed = Array.from({ length: 120_000 }, (_, at) => `${at + 1}\n`).join("");
  const box = await row.locator("pre.tall").elementHandle();
  assert((await box.textContent()) === printed.trimEnd(), "all of it is drawn");
  await page.waitForFunction((it) => it.scrollHeight - it.scrollTop - it.clientHeight < 2, box);
  assert.equal(readFileSync(await download("Download all of it"), "utf8"), printed);
  await row.locator("summary").first().click();
  await fitsAPhone();

  const flood = await page.evaluate(async () => {
    const { wholeOutput } = await import("/console/run/output.js");
    const [{ children, textContent }] = wholeOutput("a\u0007".repeat(1 << 14), true);
    return [children.length, textContent.length];
  });
  assert.deepEqual(flood, [0, "a\\u{7}".length << 14]);
});

await scene("the bundle carries the transcript, and a subagent is a click away", null, async () => {
  writeFileSync("key.pem", glas("key"));
  const bundle = await download("Download with transcript");
  glas("verify", bundle, "--key", "key.pem");
  assert(readFileSync(bundle, "utf8").includes("eslint-of-this-repo: not found"));
  await named("link", "See what the subagent did").click();
  await heading("Look around");
  await see("main.py", call("ls src"));
});

await scene("the list tells of failures, and finds a run by what it changed", null, async () => {
  await open("runs?path=src/main.py&needs_approval=false&since=1d");
  const rows = named("list", "Runs").getByRole("listitem");
  await see(/Inspect.*9 calls.*\d failed.*1 not run/, rows);
  assert.equal(await rows.count(), 1);
  assert.equal(await page.getByLabel("From").inputValue(), "1d");
  await open("runs?ref=GOAL-0");
  await see("No run matches");
});

await scene("cached tokens are counted while a run goes on", null, async () => {
  const said = await page.evaluate(async () => {
    const { Journal } = await import("/console/run/journal.js");
    const { usage } = await import("/console/run/facts.js");
    const journal = new Journal();
    // The scripted model has no cache, so these records are made here.
    journal.add({ type: "model.requested" });
    journal.add({ type: "model.replied", usage: { input: 900, cache_read: 700, output: 5 } });
    const below = { turns: 1, input_tokens: 90, cached_tokens: 70, output_tokens: 1 };
    journal.add({ type: "subagent.finished", usage: below });
    return usage({}, journal).map((part) => part?.textContent);
  });
  assert(said.includes("990 in (770 from the cache), 6 out"), said.join());
});

await scene("a run in another process shows its results as they come", null, async () => {
  const flags = ["-p", PROFILE, "--repo", REPO, "--approvals", "wait"];
  const running = promisify(execFile)(GLAS, ["run", ...flags, "Elsewhere"]);
  try {
    await open("runs");
    await page.getByRole("link", { name: /Elsewhere/ }).click();
    await see("one2", call("echo one"));
    await named("button", "Approve").click();
    await see("Done, with no output.", call("touch released"));
    await running;
  } finally {
    running.child.kill();
  }
});

await scene("an observed agent's text and its unasked call show", null, async () => {
  const steps = [{ say: "I begin **now**." }, { run: "touch unasked" }];
  const description = `Play.\n${JSON.stringify(steps)}`;
  await open(`runs/${startWithCurl("Observed", "harness.observed", { description })}`);
  await see("Completed");
  await page.reload();
  await stands(call("touch unasked"), "Unasked");
  assert.deepEqual(await page.locator(".said strong").allInnerTexts(), ["now"]);
});

await scene("a text that was not kept says so", /net::ERR_/, async () => {
  await stopServer("SIGTERM");
  await startServer({ GLAS_RESULTS__KEEP: "false" });
  const runId = startWithCurl("Forget");
  await api(`runs/${runId}/evidence?wait=120`);
  await open(`runs/${runId}`);
  await see("Its output was not kept", call("soon gone"));
  await see("Its diff was not kept", call("soon gone"));
});

await close();
