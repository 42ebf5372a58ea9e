// Chromium on the console, and what the scenes need beside it. `console.rs` gives the environment.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";

export const { SERVER, TOKEN, PROFILE, REPO } = process.env;
const { GLAS, PLAYWRIGHT } = process.env;

const output = (program, ...words) => execFileSync(program, words, { encoding: "utf8" });
export const glas = (...words) => output(GLAS, ...words);

export function startWithCurl(title, profile = PROFILE) {
  const request = {
    contract_version: "1.0",
    harness_profile_ref: profile,
    repo: REPO,
    title,
    description: title,
  };
  const flags = [
    "--silent",
    "--fail-with-body",
    "--oauth2-bearer",
    TOKEN,
    "--json",
    JSON.stringify(request),
  ];
  return JSON.parse(output("curl", ...flags, `${SERVER}/v1/runs`)).run_id;
}

/** The browser reaches the server through this, so that a scene can cut the line. */
const sockets = new Set();
const line = createServer((near) => {
  const far = connect(new URL(SERVER).port, "127.0.0.1");
  for (const [from, to] of [
    [near, far],
    [far, near],
  ]) {
    sockets.add(from);
    from
      .on("error", () => to.destroy())
      .on("close", () => to.end())
      .pipe(to);
  }
});
await once(line.listen(0, "127.0.0.1"), "listening");
export const cutTheLine = () => sockets.forEach((socket) => socket.destroy());
const origin = `http://127.0.0.1:${line.address().port}`;

const { chromium } = createRequire(import.meta.url)(PLAYWRIGHT);
const browser = await chromium.launch({
  executablePath: output("sh", "-c", "command -v chromium || command -v chromium-browser").trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
export const page = await browser.newPage({
  viewport: { width: 1100, height: 700 },
  reducedMotion: "reduce",
});
page.setDefaultTimeout(30_000);

const faults = [];
let expected = null;
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => expected?.test(message.text()) || faults.push(message.text()));
page.on("request", (request) => {
  const url = request.url();
  if (new URL(url).origin !== origin || url.includes(TOKEN)) faults.push(`a request to ${url}`);
});

/** Plays a scene, in which the browser may log only what `complaints` matches. */
export async function scene(name, complaints, play) {
  console.log(name);
  expected = complaints;
  try {
    await play();
    assert.deepEqual(faults, []);
  } catch (error) {
    console.log(faults, await page.locator("body").innerText());
    throw error;
  }
}

export async function close() {
  await browser.close();
  line.close();
}

export const open = (place) => page.goto(`${origin}/#/${place}`);
export const named = (role, name, within = page) => within.getByRole(role, { name, exact: true });
export const see = (text, within = page) =>
  within.getByText(text).filter({ visible: true }).first().waitFor();
export const hasFocus = (target) =>
  target.evaluate((element) => element === document.activeElement);

export async function tabTo(target) {
  await target.waitFor();
  for (let presses = 0; !(await hasFocus(target)); presses++) {
    assert(presses < 60, `Tab does not reach ${target}`);
    await page.keyboard.press("Tab");
  }
}

export async function press(target) {
  await tabTo(target);
  await page.keyboard.press("Enter");
}

export async function fitsAPhone() {
  const desktop = page.viewportSize();
  await page.setViewportSize({ width: 320, height: 640 });
  const spare = await page.evaluate(
    () => document.documentElement.clientWidth - document.documentElement.scrollWidth,
  );
  assert(spare >= 0, `${page.url()} scrolls sideways by ${-spare}px`);
  await page.setViewportSize(desktop);
}
