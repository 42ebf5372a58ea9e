// The console when things go wrong. `troubles.rs` has the model's side.

import assert from "node:assert/strict";

import {
  PROFILE,
  REPO,
  api,
  call,
  close,
  fitsAPhone,
  glas,
  gone,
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

const { OWNER } = process.env;
const AWAY = /net::ERR_|status of 503/;
const release = call("touch released");
const message = page.getByLabel("Message to the agent");
const titled = async (title) => (await api("runs")).items.filter((run) => run.title === title);
const ended = (runId) => api(`runs/${runId}/evidence?wait=120`);

async function approvalOf(runId) {
  const { items } = await api("approvals");
  return items.find(({ run_id }) => run_id === runId).id;
}

async function waitingRelease(title) {
  const runId = startWithCurl(title);
  await open(`runs/${runId}`);
  await heading(title);
  await stands(release, "Waiting");
  return runId;
}

/** The server gets the next such request, and its reply never arrives. */
const loseTheReply = (address) =>
  page.route(address, async (route) => (await route.fetch(), route.abort()), { times: 1 });

await open("runs");
await signIn();

await scene("approvals outlast a restart, and later answers show", AWAY, async () => {
  const denied = await waitingRelease("Release one");
  await waitingRelease("Release two");
  await stopServer("SIGKILL");
  await see("Not up to date");
  await message.fill("Are you there?");
  await named("button", "Interrupt and send").click();
  await see("The server cannot be reached", page.getByRole("alert"));
  await startServer();
  await see("Interrupted");
  for (const stale of ["cannot be reached", "Reconnecting"]) await gone(stale);
  assert.equal(await message.inputValue(), "Are you there?");
  await see("send a message to go on");
  assert.doesNotMatch(await page.locator("main").innerText(), /glas-harness|--session|Denied/);
  await stands(release, "Waiting");
  await see("a call still waits");
  await fitsAPhone();

  await page.getByLabel("Comment for the agent").fill("Ship it");
  await named("button", "Approve").click();
  await stands(release, "Approved");
  await page.reload();
  await see(/Approved by adm:.*: Ship it/, release);
  await named("link", "See the run that went on", release).click();
  await see("Completed");
  await stands(release, "Exit 0");
  await see(/^Goes on from Release two after adm:\S+ approved Run touch released, saying: Ship it/);

  await open(`runs/${denied}`);
  await heading("Release one");
  await stands(release, "Waiting");
  const bob = glas("token", "create", "--operator", "--actor", "adm:bob").trim();
  const no = { choice: "deny", comment: "Not on a Friday" };
  await api(`approvals/${await approvalOf(denied)}/answer`, no, bob);
  await stands(release, "Denied");
  await see(/Denied by adm:bob .*: Not on a Friday/, release);
});

await scene("an approval outlasts the time limit, and is then answered", null, async () => {
  // On a loaded machine, the time can be up before the agent has asked.
  for (let tries = 1; ; tries++) {
    const run = await ended(startWithCurl("Release late", "harness.brief"));
    if (run.tool_calls?.denied) break;
    assert(tries < 20, JSON.stringify(run));
  }
  await open("runs");
  const listed = page.getByRole("link", { name: /Release late/ }).first();
  await see("1 not run", listed);
  assert.doesNotMatch(await listed.innerText(), /denied/);
  await listed.click();
  const notices = page.locator(".notices");
  await see("a call still waits", notices);
  await see("3s of 3s", named("region", "Usage"));

  await page.getByLabel("Comment for the agent").fill("Next week");
  await named("button", "Deny").click();
  await see(/The call that waited: Denied by adm:.*: Next week/, notices);
  await gone("a call still waits");
  assert.match(await notices.innerText(), /timeout_seconds: 3\n/);
  assert.doesNotMatch(await notices.innerText(), /ask_|waits/);
  assert.equal(await notices.locator(".bad").count(), 0);

  await named("link", "See the run that went on", notices).click();
  const task = page.locator(".task");
  await see(/after adm:\S+ denied Run touch released, saying: Next week$/, task);
  await named("link", "Release late", task).click();
  await stands(release, "Denied");
});

await scene("the loser of two answers is told who won, and how", /status of 409/, async () => {
  const approval = await approvalOf(await waitingRelease("Release three"));
  const eve = glas("token", "create", "--operator", "--actor", "adm:eve").trim();
  const beatIt = async (route) => {
    await api(`approvals/${approval}/answer`, { choice: "deny", comment: "Too early" }, eve);
    await route.continue();
  };
  await page.route("**/answer", beatIt, { times: 1 });
  await page.getByLabel("Comment for the agent").fill("Fine by me");
  await named("button", "Approve").click();
  const card = page.getByRole("article");
  await see(/Another answer came first, so yours does not count.*Fine by me/, card);
  await see(/Denied by adm:eve .*: Too early/, card);
  await see("Completed");
});

await scene("what is sent again after a lost reply makes one run", AWAY, async () => {
  await open(`new?profile=${PROFILE}`);
  await page.getByLabel("Task").fill("Greet");
  await loseTheReply("**/v1/runs?approvals=wait");
  await named("button", "Start run").click();
  await see(/cannot be reached|server is back/);
  await page.reload();
  await named("button", "Start run").click();
  await heading("Greet");
  await see("Completed");
  assert.equal((await titled("Greet")).length, 1);

  await message.fill("Once more");
  await loseTheReply("**/messages?*");
  await named("button", "Send").click();
  await see(/cannot be reached|server is back/);
  await ended((await titled("Once more"))[0].run_id);
  await named("button", "Send").click();
  await heading("Once more");
  assert.equal((await titled("Once more")).length, 1);
  assert.equal(await message.inputValue(), "");
  await open("new");
  assert.equal(await page.getByLabel("Task").inputValue(), "");
});

await scene("a queued run says so", null, async () => {
  const ahead = [startWithCurl("Hang"), startWithCurl("Hang")];
  const queued = startWithCurl("Greet later");
  await open("runs");
  await see("Queued", page.getByRole("link", { name: /Greet later/ }));
  await open(`runs/${queued}`);
  await see("This one waits for its turn");
  await see("Queued", page.locator(".heading"));
  assert.equal(await named("meter", "Time").count(), 0);
  for (const runId of ahead) await api(`runs/${runId}/cancel`, {});
  await see("Completed", page.locator(".heading"));
  const [{ records }, run] = [await api(`runs/${queued}/journal`), await ended(queued)];
  const atWork = Date.parse(run.finished_at) - Date.parse(records[2].time);
  assert.equal(await named("meter", "Time").getAttribute("value"), String(atWork));
});

// A refused run's new session is dropped, and the run's page may ask for it just after that.
const DROPPED = new RegExp(`${AWAY.source}|status of 404 .*/v1/sessions/\\w+$`);

await scene("a profile that cannot run says why, and a refusal keeps the text", DROPPED, async () => {
  const [task, alert] = [page.getByLabel("Task"), page.getByRole("alert")];
  await open(`new?profile=${PROFILE}`);
  await task.fill("Greet the world");
  await page.getByLabel("Repo").fill(REPO);
  // The form still takes the profile for one that can run, so it is the server that refuses.
  await stopServer("SIGTERM");
  await startServer({ TEST_MODEL_KEY: "" });
  await named("button", "Start run").click();
  await see("See the run that did not start", alert);
  await see("TEST_MODEL_KEY is not set", alert);
  await see("Cannot run", page.locator("form .badge"));
  assert.equal(await task.inputValue(), "Greet the world");
  assert.equal(await page.getByLabel("Repo").inputValue(), REPO);
  await named("button", "Start run").click();
  await see("This profile cannot run", alert);
  assert.equal((await titled("Greet the world")).length, 1);

  await open("profiles");
  await see(/Cannot run.*TEST_MODEL_KEY is not set.*restart the server/, named("article", PROFILE));
  await see(/Cannot run.*an-agent-that-is-not-installed/, named("article", "harness.absent@1.0.0"));
  assert.equal(await named("link", "Start a run", named("article", PROFILE)).count(), 0);

  await open(`runs/${(await titled("Greet later"))[0].run_id}`);
  await message.fill("And again");
  await named("button", "Send").click();
  await heading("And again");
  await see("Refused");
  await see("Signature not checked");
  assert.equal(await message.inputValue(), "And again");
});

await scene("a page that did not load does so when the server is back", AWAY, async () => {
  await stopServer("SIGTERM");
  await open("profiles");
  await heading("This page did not load");
  await startServer();
  await see("Ready", named("article", PROFILE));
});

await scene("a revoked token closes a dialog, and an owner sees a follow-up", / 401 /, async () => {
  const first = await ended(startWithCurl("Greet nightly", PROFILE, {}, OWNER));
  const word = { text: "An operator's word" };
  await api(`sessions/${first.session_id}/messages?approvals=wait`, word);
  await open(`runs/${first.run_id}`);
  await named("button", "Public key…").click();
  await page.getByRole("dialog").waitFor();
  const tokens = JSON.parse(glas("token", "list", "--json"));
  for (const { id } of tokens.filter((it) => JSON.stringify(it).includes('"operator":true'))) {
    glas("token", "revoke", id);
  }
  await see("Your token has expired or was revoked");
  await page.getByRole("dialog").waitFor({ state: "detached" });

  await signIn(OWNER);
  await named("link", "See its newest run").click();
  await heading("An operator's word");
  await see("it is read-only to you");
  await see("or an operator can answer", page.getByRole("article"));
  const acts = page.getByRole("button", { name: /^(Cancel|Interrupt|Review|Approve|Apply|Undo)/ });
  assert.deepEqual(await acts.allInnerTexts(), []);
  assert.equal(await page.locator("nav .pending").count(), 0);
  await named("link", "Approvals").click();
  await see("Waiting for someone else: 1 approval");
  await page.goBack();

  const operator = glas("token", "create", "--operator").trim();
  const [{ id }] = (await api("approvals", undefined, operator)).items;
  await api(`approvals/${id}/answer`, { choice: "approve" }, operator);
  await see("Completed");
  await named("button", "Send").waitFor();
  await release.locator("summary").first().click();
  await see("added released", release);
  assert.deepEqual(await acts.allInnerTexts(), []);
  await page.getByRole("tab", { name: "Changes" }).click();
  await see("An apply writes all of this");
  await named("button", "Download sealed patch").waitFor();
  assert.deepEqual(await acts.allInnerTexts(), []);

  await open("usage");
  await page.getByRole("table").getByRole("link").click();
  await see("Greet nightly", named("list", "Runs"));
  assert.equal(await named("list", "Runs").getByRole("listitem").count(), 1);
  await open("runs");
  await see("An operator's word", named("list", "Runs"));
  assert.equal(await named("list", "Runs").getByRole("listitem").count(), 2);
});

await scene("an id at the start of an error keeps its letter case", null, async () => {
  const messages = ["run_5c has ended", "adm:ann may not", "a.py is gone", "no: it ended."];
  const said = await page.evaluate(async (messages) => {
    const { explain } = await import("/console/widgets.js");
    return messages.map((message) => explain({ message })[0].textContent);
  }, messages);
  assert.deepEqual(said, [...messages.slice(0, 3), "No: it ended."]);
});

await close();
