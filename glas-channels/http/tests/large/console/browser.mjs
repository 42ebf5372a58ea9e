// Chromium on the console, and what the scenes need beside it. `console.rs` gives the environment.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";

export const { TOKEN, PROFILE, REPO, GLAS } = process.env;
/** `PROXY` is the address of a proxy with HTTPS, and `PROXY_KEY` the digest of its public key. */
const { PLAYWRIGHT, PROXY, PROXY_KEY } = process.env;
export let { SERVER } = process.env;

let server;
process.on("exit", () => server?.kill("SIGKILL"));

export async function startServer(env = {}) {
  server = spawn(GLAS, ["serve", "--listen", "127.0.0.1:0"], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let said = "";
  SERVER = await new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error(`the server ended: ${said}`)));
    server.stderr.on("data", (more) => {
      const [, address] = /listening on (\S+)\n/.exec((said += more)) ?? [];
      if (address) resolve(address);
    });
  });
}

export async function stopServer(signal) {
  SERVER = null;
  server.kill(signal);
  await once(server, "exit");
  server = null;
}

if (!SERVER) await startServer();

const output = (program, ...words) => execFileSync(program, words, { encoding: "utf8" });
export const glas = (...words) => output(GLAS, ...words);

export function startWithCurl(title, profile = PROFILE, fields = {}, token = TOKEN) {
  const request = {
    contract_version: "1.0",
    harness_profile_ref: profile,
    repo: REPO,
    title,
    description: title,
    ...fields,
  };
  const flags = [
    "--silent",
    "--fail-with-body",
    "--oauth2-bearer",
    token,
    "--json",
    JSON.stringify(request),
  ];
  return JSON.parse(output("curl", ...flags, `${SERVER}/v1/runs`)).run_id;
}

/** The API as a second client sees it. With a `body`, it posts. */
export async function api(address, body, token = TOKEN) {
  const response = await fetch(`${SERVER}/v1/${address}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  assert(response.ok, `${address}: ${response.status}`);
  return response.json();
}

/** The browser reaches the server through this, so that a scene can cut the line. */
const sockets = new Set();
const line = createServer((near) => {
  if (!SERVER) return near.destroy();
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
const origin = PROXY ?? `http://127.0.0.1:${line.address().port}`;

const { chromium } = createRequire(import.meta.url)(PLAYWRIGHT);
const browser = await chromium.launch({
  executablePath: output("sh", "-c", "command -v chromium || command -v chromium-browser").trim(),
  args: ["--disable-gpu", "--disable-quic"].concat(
    PROXY
      ? [
          `--host-resolver-rules=MAP ${new URL(PROXY).hostname} 127.0.0.1`,
          `--ignore-certificate-errors-spki-list=${PROXY_KEY}`,
        ]
      : [],
  ),
});
export const page = await browser.newPage({
  viewport: { width: 1100, height: 700 },
  reducedMotion: "reduce",
});
page.setDefaultTimeout(120_000);

const faults = [];
let expected = null;
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => {
  const complaint = `${message.text()} at ${message.location().url}`;
  if (!expected?.test(complaint)) faults.push(complaint);
});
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
  if (server) await stopServer("SIGTERM");
}

export const open = (place) => page.goto(`${origin}/#/${place}`);
export const named = (role, name, within = page) => within.getByRole(role, { name, exact: true });
export const see = (text, within = page) =>
  within.getByText(text).filter({ visible: true }).first().waitFor();
export const hasFocus = (target) =>
  target.evaluate((element) => element === document.activeElement);

export const call = (text) => page.locator(".call", { hasText: text });
export const heading = (name) =>
  page.getByRole("heading", { level: 1, name, exact: true }).waitFor();
export const gone = (text) => page.getByText(text).first().waitFor({ state: "hidden" });

/** Waits until a call's badge says `word`. */
export const stands = (row, word) => see(new RegExp(`^${word}$`), row.locator("summary > .badge"));

export async function signIn(token = TOKEN) {
  await page.getByLabel("Token").fill(token);
  await named("button", "Sign in").click();
  await named("button", "Sign out").waitFor();
}

export async function download(button) {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    named("button", button).click(),
  ]);
  return file.path();
}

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

/** `look` is played at that width too. */
export async function fitsAPhone(look) {
  const desktop = page.viewportSize();
  await page.setViewportSize({ width: 320, height: 640 });
  const spare = await page.evaluate(
    () => document.documentElement.clientWidth - document.documentElement.scrollWidth,
  );
  assert(spare >= 0, `${page.url()} scrolls sideways by ${-spare}px`);
  await look?.();
  await page.setViewportSize(desktop);
}
