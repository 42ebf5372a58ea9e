// A person at the console. The model's side of each scene is in `console.rs`.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

import {
  PROFILE,
  REPO,
  TOKEN,
  call,
  close,
  cutTheLine,
  download,
  fitsAPhone,
  glas,
  hasFocus,
  heading,
  named,
  open,
  page,
  press,
  scene,
  see,
  startWithCurl,
  tabTo,
} from "./browser.mjs";

const { HOSTILE } = process.env;
const confirm = (verb) => named("button", verb, page.getByRole("dialog")).click();
const signature = named("region", "Signature");
const recordsShown = () => page.getByRole("tab", { name: "Journal" }).locator("span").innerText();
let first;

await scene("signing in", /status of 401/, async () => {
  const policy = (await open("runs")).headers()["content-security-policy"];
  for (const part of ["default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"]) {
    assert(policy.includes(part), policy);
  }
  await tabTo(page.getByLabel("Token"));
  await page.keyboard.type("wrong\n");
  await page.getByRole("alert").waitFor();
  await fitsAPhone();
  await page.getByLabel("Token").fill(` ${TOKEN} `);
  await page.keyboard.press("Enter");
  await see("No runs yet");
  assert.deepEqual(await page.context().cookies(), []);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

await scene("a run started with curl is approved by keyboard alone", null, async () => {
  first = startWithCurl(`Release ${HOSTILE}`);
  await see("Needs approval");
  await fitsAPhone();
  await press(page.getByRole("link", { name: /^Approvals/ }));
  const card = page.getByRole("article");
  await see("Hidden characters", card);
  assert.equal(
    await card.locator(".command").innerText(),
    `touch released # \\r\\u{1b}[2K${"wide".repeat(60)}\\u{202e}txt`,
  );
  await see("by rule releases", card);
  await named("heading", "Approval needed Run a command", card).waitFor();
  await fitsAPhone();

  const comment = card.getByRole("textbox");
  await tabTo(comment);
  await page.keyboard.type("Looks ");
  await page.waitForResponse(/v1\/approvals\?/);
  await page.keyboard.type("right");
  await press(named("button", "Approve for the session"));
  await see(/Approved for the session by adm:\S+ \(http, .*\): Looks right/, card);
  assert.doesNotMatch(await card.innerText(), /Approval needed|expires by|run_terminal_cmd/);
  await press(card.getByRole("link"));
  await see("Completed");
  assert.match(await call("git push").innerText(), /Denied.*no-push.*A person publishes/s);
  assert.match(await call("<b>.html").innerText(), /^Done.*Write.*1 file changed/s);
  await see("Approved for the session", call("touch released").nth(1));
  await see("5 of 100", named("region", "Usage"));
  await see(/Isolated.*Destroyed/, named("region", "Details"));
});

await scene("hostile text stays text", null, async () => {
  await heading(`Release ${HOSTILE}`);
  assert.equal(await page.locator(".said .markdown").first().innerText(), HOSTILE);
  await press(call("<b>.html").locator("summary").first());
  await see("write <b>.html", call("<b>.html"));
  await fitsAPhone();
  await tabTo(page.getByRole("tab", { name: "Activity" }));
  await page.keyboard.press("ArrowRight");
  await see(`+${HOSTILE}`, page.locator(".file:visible", { hasText: "<b>.html" }));
  await fitsAPhone();
  assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
});

await scene("the patch is saved, applied and taken back", null, async () => {
  const sealed = readFileSync(await download("Download sealed patch"), "utf8");
  assert.equal(sealed, glas("diff", first, "--sealed"));
  await named("button", "Apply as a branch…").click();
  await see(`+${HOSTILE}`, page.getByRole("dialog"));
  await confirm("Create the branch");
  await see(`Applied as the branch glas/${first}`);
  await named("button", "Apply to the repo…").click();
  await confirm("Apply");
  await see("Applied to the repo's files");
  await see("This is what was applied.");
  assert(existsSync(`${REPO}/released`));
  await named("button", "Undo the apply…").click();
  await confirm("Undo");
  await see("The apply was taken back");
  assert(!existsSync(`${REPO}/released`));

  await page.getByRole("tab", { name: "Activity" }).click();
  await named("button", "Undo this call").click();
  await confirm("Undo");
  await see("Undone", call("<b>.html"));
});

await scene("the signature is checked, and forgeries fail", null, async () => {
  const giveKey = async (pem) => {
    await named("button", "Public key…").click();
    await page.getByLabel("Public keys in PEM").fill(pem);
    await confirm("Save and check");
  };
  await see("Signature not checked", signature);
  writeFileSync("key.pem", glas("key"));
  glas("verify", await download("Download bundle"), "--key", "key.pem");
  await giveKey(glas("key"));
  await see("Verified", signature);

  const forgeries = [
    ["bundle", /"sig":"..../, '"sig":"AAAA', "the signature does not match"],
    ["events", /"rule":"no-push"/, '"rule":"work"', /record \d+ was changed/],
    ["events", /"denied":1/, '"denied":0', "the evidence on this page is not"],
  ];
  for (const [file, truth, lie, verdict] of forgeries) {
    const forge = async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, body: (await response.text()).replace(truth, lie) });
    };
    await page.route(`**/${file}`, forge, { times: 1 });
    await page.evaluate(() => dispatchEvent(new Event("hashchange")));
    await see(verdict, signature);
    await see("Check failed", signature);
  }
  glas("key", "--rotate");
  await page.evaluate(() => dispatchEvent(new Event("hashchange")));
  await see("Unknown signer", signature);
  await giveKey(glas("key", "--all"));
  await see("Verified", signature);
});

await scene("a run is started, planned, delegated and cancelled", /net::ERR_/, async () => {
  await open("profiles");
  const profile = named("article", PROFILE);
  await see("Ready", profile);
  await fitsAPhone();
  await named("link", "Start a run", profile).click();
  await page.getByLabel("Task").fill("Delegate");
  await page.getByLabel("Repo").fill(REPO);
  await page.getByLabel("Plan first").check();
  await fitsAPhone();
  await named("button", "Start run").click();

  await named("button", "SQLite").click();
  await named("button", "Answer").click();
  await see("Ask for help", page.getByRole("article").locator("ol"));
  await named("button", "Accept the plan").click();
  const tree = named("region", "Subagents");
  await see("Needs approval", tree.locator("li li", { hasText: "Inner work" }));
  await see("+checks: none", page.getByRole("article"));

  // The stream goes on where it broke, and takes neither the focus nor what was typed.
  const comment = page.getByLabel("Comment for the agent");
  await comment.fill("Keep the checks");
  const shown = await recordsShown();
  const resumed = page.waitForResponse(/events$/);
  cutTheLine();
  assert.equal((await resumed).request().headers()["last-event-id"], shown);
  await page.getByText("Reconnecting").waitFor({ state: "hidden" });
  assert(await hasFocus(comment));
  await named("button", "Deny").click();

  await see("Completed", tree.locator("li li"));
  await see("Still thinking");
  await named("button", "Cancel run…").click();
  await confirm("Cancel the run");
  await see("Cancelled");
  await see("Verified", signature);
  await page.getByLabel("Message to the agent").fill("Wrap up");
  await page.keyboard.press("Control+Enter");
  await heading("Wrap up");
  await see("Completed");
});

await scene("a long run and a huge diff are drawn a piece at a time", null, async () => {
  await open(`runs/${startWithCurl("Flood")}`);
  await heading("Flood");
  await see("Verified", signature);
  assert(Number(await recordsShown()) > 2000);
  const rows = named("list", "Timeline").locator("> li");
  assert.equal(await rows.count(), 150);
  await page.getByRole("button", { name: /^Show earlier/ }).click();
  assert.equal(await rows.count(), 300);
  await page.getByRole("tab", { name: "Changes" }).click();
  await see("+100,000");
  await page.getByText("99,501 lines not shown").click();
  assert.equal(await page.locator(".line:visible").count(), 1000);
});

await scene("runs are filtered and paged", /status of 404/, async () => {
  const titles = named("list", "Runs").locator(".title");
  const lists = async (...wanted) => {
    await titles.nth(wanted.length).waitFor({ state: "detached" });
    await titles.nth(wanted.length - 1).waitFor();
    assert.deepEqual(await titles.allInnerTexts(), wanted);
  };
  await open("runs");
  await lists("Flood", "Wrap up", "Delegate", `Release ${HOSTILE}`);
  await page.getByLabel("State").selectOption("Cancelled");
  await lists("Delegate");
  await page.reload();
  await lists("Delegate");

  for (let number = 0; number < 22; number++) startWithCurl("Refused", "harness.unknown");
  await page.getByLabel("State").selectOption("Any state");
  await named("link", "Older").click();
  await lists(`Release ${HOSTILE}`);
  await open("runs/run_none");
  await heading("This page did not load");
});

await scene("a host is granted for the repo", null, async () => {
  await open(`runs/${first}`);
  await page.getByLabel("Message to the agent").fill("Fetch it");
  await named("button", "Send").click();
  const card = page.getByRole("article");
  await see("May the sandbox reach this host?", card);
  await fitsAPhone();
  await named("button", "Always allow for this repo").click();
  await see(/localhost:\d+, for the repo/, named("region", "Details"));
});

await scene("signing out, and a revoked token", /status of 401/, async () => {
  await named("button", "Sign out").click();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  await open("approvals");
  await page.getByLabel("Token").fill(TOKEN);
  await page.getByLabel("Stay signed in").check();
  await named("button", "Sign in").click();
  await see("Nothing is waiting");
  glas("token", "revoke", JSON.parse(glas("token", "list", "--json"))[0].id);
  await see("Your token has expired or was revoked");
  assert.equal(await page.evaluate(() => localStorage.getItem("glas.token")), null);
});

await close();
