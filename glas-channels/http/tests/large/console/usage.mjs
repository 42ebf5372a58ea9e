// A person finds runs, and sees what they cost. `usage.rs` has the agents' side.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  close,
  fitsAPhone,
  glas,
  named,
  open,
  page,
  PROFILE,
  REPO,
  scene,
  see,
  startWithCurl,
  TOKEN,
} from "./browser.mjs";

const { OTHER_REPO } = process.env;
const PRICED = ["Ask first", "Écrire", "Fix the LOGIN"];

/** Waits until the texts of `locator` are `wanted`. */
async function reads(locator, wanted) {
  const texts = async () => (await locator.allInnerTexts()).map((it) => it.replace(/\s+/g, " "));
  const deadline = Date.now() + 30_000;
  while (`${await texts()}` !== `${wanted}` && Date.now() < deadline) await sleep(20);
  assert.deepEqual(await texts(), wanted);
}
const lists = (...titles) => reads(named("list", "Runs").locator(".title"), titles);
const row = (title) => named("list", "Runs").getByRole("link").filter({ hasText: title });
const dayIn = (timeZone, time) => new Date(time).toLocaleDateString("sv", { timeZone });

glas("run", "-p", "harness.other", "--repo", OTHER_REPO, "For free");
glas("run", "-p", PROFILE, "--repo", REPO, "Fix the LOGIN");
glas("run", "-p", PROFILE, "--repo", OTHER_REPO, "Écrire");
startWithCurl("Ask first");
const started = JSON.parse(glas("runs", "--json")).map((run) => run.started_at);

// Its date is not that of UTC, and its midnight is at least an hour away.
const hour = new Date().getUTCHours();
const zone = hour < 10 ? "Pacific/Pago_Pago" : hour < 11 ? "Etc/GMT+12" : "Pacific/Kiritimati";
const protocol = await page.context().newCDPSession(page);
await protocol.send("Emulation.setTimezoneOverride", { timezoneId: zone });
const today = dayIn(zone, started[0]);

await scene("runs show their repo, date and cost, and are filtered", null, async () => {
  await open("runs");
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await lists(...PRICED, "For free");
  await see("$2.00", row("LOGIN"));
  await see(REPO, row("LOGIN"));
  await see(today.slice(0, 4), row("LOGIN").locator("time"));
  await see("no price", row("For free"));
  await see("$0.2500", row("Ask first"));
  await see("Needs approval", row("Ask first"));
  await fitsAPhone(async () => {
    await page.locator("nav .pending").waitFor();
    const [links, out] = [page.getByRole("navigation"), named("button", "Sign out")];
    assert((await out.boundingBox()).y < (await links.boundingBox()).height / 2, "one line");
    assert((await row("Ask first").boundingBox()).y < 640 / 3, "the runs are on the first screen");
    const [state, when] = [".badge", "time"].map((it) => row("Ask first").locator(it));
    const { x, width } = await state.boundingBox();
    assert(x + width <= (await when.boundingBox()).x, "the state does not cover the date");
    await named("button", "Filters").click();
    await page.getByLabel("Needs approval").check();
    await named("button", "Filters (1)").click();
    await page.getByLabel("Needs approval").waitFor({ state: "hidden" });
  });
  await page.getByLabel("Needs approval").uncheck();

  await page.getByLabel("Title").fill("éCRIRE");
  await lists("Écrire");
  await page.getByLabel("Title").fill("%");
  await see("No run matches");
  await page.getByLabel("Title").fill("");
  await page.getByLabel("Repo").fill(`${REPO}/src`);
  await page.keyboard.press("Enter");
  await lists("Ask first", "Fix the LOGIN");
  await page.getByLabel("Needs approval").check();
  await page.getByLabel("From").fill(today);
  await page.getByLabel("To", { exact: true }).fill(today);
  await page.reload();
  await lists("Ask first");
  assert.equal(await page.getByLabel("From").inputValue(), today);
  assert.equal(await page.getByLabel("Repo").inputValue(), `${REPO}/src`);
  await open(`runs?until=${dayIn("UTC", Date.parse(today) - 1)}`);
  await see("No run matches");
});

await scene("a row is clicked after typing in a filter", null, async () => {
  await open("runs");
  await lists(...PRICED, "For free");
  // The press applies the filter, whose answer has no such row and comes before the release.
  await page.getByLabel("Repo").fill(OTHER_REPO);
  await row("LOGIN").hover();
  const answered = page.waitForResponse((response) => response.url().includes("repo="));
  await page.mouse.down();
  await (await answered).finished();
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
  await page.mouse.up();
  await page.getByRole("heading", { name: "Fix the LOGIN" }).waitFor();
  await page.goBack();
  await lists("Écrire", "For free");
});

await scene("usage is a chart and a table, and leads to its runs", /status of 400/, async () => {
  const rows = page.getByRole("table").locator("tbody tr, tfoot tr");
  const total = "Total $2.75+ 4 11,750 0 0";
  const sizes = (side) =>
    page
      .locator(".chart .mark")
      .evaluateAll((marks, side) => marks.map((mark) => mark.getBoundingClientRect()[side]), side);
  await named("link", "Usage").click();
  await see(`it started in ${zone}`);
  await reads(rows.last(), [total]);
  await see("With no price, so in the tokens and not in the cost: 1 run.");
  await page.getByRole("img", { name: /^Cost by day.*\$2\.75\+/ }).waitFor();
  assert.equal(await page.locator(".column").count(), 7);
  assert((await sizes("height"))[0] > 100);
  assert.match(await rows.getByRole("link").getAttribute("href"), new RegExp(`until=${today}`));
  await fitsAPhone();
  await named("button", "30 days").click();
  await page.locator(".column").nth(29).waitFor();

  await page.getByLabel("By", { exact: true }).selectOption("Model");
  await reads(rows, ["test-model $2.75 3 2,750 0 0", "<b>local</b> no price 1 9,000 0 0", total]);
  assert.equal((await sizes("width")).length, 1);
  await page.getByLabel("Chart", { exact: true }).selectOption("Tokens");
  await page.reload();
  await page.getByRole("img", { name: /^Tokens by model/ }).waitFor();
  const [local, priced] = await sizes("width");
  assert(Math.abs(priced / local - 2750 / 9000) < 0.01, `${priced} and ${local}`);
  const colour = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    const mark = page.locator(".chart .mark").first();
    return mark.evaluate((element) => getComputedStyle(element).backgroundColor);
  };
  assert.notEqual(await colour("dark"), await colour("light"));

  await page.getByLabel("By", { exact: true }).selectOption("Repo");
  await named("link", OTHER_REPO).waitFor();
  await fitsAPhone(async () => {
    const { x, width } = await named("cell", "$2.75+").boundingBox();
    assert(x + width < 320, "the cost is on the screen");
  });
  await named("link", OTHER_REPO).click();
  await lists("Écrire", "For free");
  await open("usage?since=2020-02-02&until=2020-01-01");
  await see("From is later than To");
  await open("runs?since=2020-02-02&until=2020-01-01");
  await named("heading", "Runs").waitFor();
  await see("From is later than To");
});

await close();
