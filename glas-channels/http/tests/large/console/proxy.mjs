// Claude Code's run, through nginx with HTTPS. `proxy.rs` has the model's side and the proxy.

import assert from "node:assert/strict";

import {
  PROFILE,
  REPO,
  call,
  close,
  fitsAPhone,
  glas,
  named,
  open,
  page,
  scene,
  see,
  signIn,
  stands,
} from "./browser.mjs";

async function tellsWhyItFailedAndWhatChanged() {
  await stands(call("unittest"), "(Exit 1|Failed)");
  await see("AssertionError: 0.0 != 45", call("unittest"));
  await see("+    return sum(prices) * (1 - discount / 10)", call("Edit"));
  await see("Fix the discount", call("to-do list"));
}

await scene("a run's events stream through the proxy", null, async () => {
  await open(`new?profile=${PROFILE}`);
  assert.equal(await page.evaluate(() => location.protocol), "https:");
  await signIn();
  await page.getByLabel("Repo").fill(REPO);
  await page.getByLabel("Task").fill("Fix the cart's discount, and run the tests");
  await named("button", "Start run").click();
  // Only the stream brings the timeline, and it stays open for as long as the run waits.
  await stands(call("git commit"), "Waiting");
  await tellsWhyItFailedAndWhatChanged();
  await page.getByLabel("Comment for the agent").fill("Not with a failing test");
  await named("button", "Deny").click();
  await see("Completed");
});

await scene("someone who was not there can tell how it went", null, async () => {
  await page.reload();
  await tellsWhyItFailedAndWhatChanged();
  await see("Not with a failing test", call("git commit"));
  await named("heading", "The test still fails").waitFor();
  await see(/1 failed.*1 file changed.*121,200 tokens.*\$0\.3780.*context 10% full/);
  await fitsAPhone();
});

await scene("the signature is checked over HTTPS", null, async () => {
  await named("button", "Public key…").click();
  await page.getByLabel("Public keys in PEM").fill(glas("key"));
  await named("button", "Save and check").click();
  await see("Verified", named("region", "Signature"));
});

await close();
