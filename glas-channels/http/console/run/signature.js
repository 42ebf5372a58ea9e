// The state of a run's signature, which says no more than this browser has checked.

import { path, query, request } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count, shortDigest } from "../format.js";
import { action, badge, confirm, field, problem, save } from "../widgets.js";
import { Mismatch, checkContent, checkSignature, readKeys } from "./verify.js";

const KEYS = "glas.public-keys";

export function signature(ended) {
  const [state, buttons, report] = [h("div.stack"), h("div.row"), h("div")];
  const say = (tone, label, ...text) =>
    fill(
      state,
      h("div", badge(tone, label)),
      text.map((line) => h("p", line)),
    );
  if (ended) say("quiet", "Not checked yet");
  else say("quiet", "Not sealed yet", "A run is sealed when it ends, and can then be signed.");

  async function check(run, records) {
    const bundle = (fields = {}) => request(query(path`runs/${run.run_id}/bundle`, fields));
    const download = (ending, fields) =>
      action(report, async () => save(await (await bundle(fields)).blob(), run.run_id + ending));
    const saving = [
      h("button", { onclick: download(".json") }, "Download bundle"),
      h(
        "button",
        { onclick: download("-transcript.json", { with_transcript: true }) },
        "Download with transcript",
      ),
    ];
    if (!crypto.subtle) {
      say(
        "quiet",
        "Not checked",
        "A browser can check only over HTTPS or on localhost. Open the console that way, or download the bundle and verify it elsewhere.",
      );
      return fill(buttons, saving);
    }
    say("quiet", "Checking…");
    await telling(
      () => check(run, records),
      async () => {
        const { envelope } = await (await bundle()).json();
        await checkContent(envelope, run, records);
        const sign = () => telling(sign, () => checkSigner(envelope, records.length));
        const setKey = action(
          report,
          async () => (await askForKeys()) && (await sign(), announce(state.textContent)),
        );
        fill(buttons, h("button", { onclick: setKey }, "Public key…"), saving);
        await sign();
      },
    );
  }

  async function checkSigner(envelope, total) {
    const pem = localStorage.getItem(KEYS);
    const key = shortDigest(envelope.signatures[0].keyid);
    const records = `The evidence and all ${count(total, "record")} on this page`;
    if (await checkSignature(envelope, pem ? await readKeys(pem) : [])) {
      say(
        "good",
        "Verified",
        [records, " are signed by your key ", key],
        h(
          "small.muted",
          "Checked in this browser. The server signs on request, so a store that was rewritten earlier would pass too.",
        ),
      );
    } else if (pem) {
      say("warn", "Unknown signer", [
        records,
        " match the bundle, but it names the key ",
        key,
        ", which is not one of yours.",
      ]);
    } else {
      say(
        "quiet",
        "Signature not checked",
        `${records} match the bundle's hashes. To check who signed it, give this browser the public key.`,
      );
    }
  }

  /** Tells a failed check from one that could not be made. */
  async function telling(retry, work) {
    try {
      await work();
    } catch (error) {
      if (error instanceof Mismatch || error.code === "verification_failed") {
        say("bad", "Check failed", `Do not rely on this run's record: ${error.message}.`);
      } else {
        fill(state, h("div", badge("quiet", "Not checked")), problem(error, retry));
      }
    }
  }

  return { element: h("div.stack", state, buttons, report), check };
}

/** Whether the keys were changed. */
async function askForKeys() {
  const input = h("textarea.mono", {
    rows: 4,
    spellcheck: "false",
    placeholder: "-----BEGIN PUBLIC KEY-----",
  });
  input.value = localStorage.getItem(KEYS) ?? "";
  const text = h(
    "p",
    "Paste what ",
    h("code", "glas-harness key --all"),
    " prints on the server. This browser keeps it, and checks every run against it.",
  );
  if (!(await confirm("Public key", "Save and check", text, field("Public keys in PEM", input))))
    return false;
  const pem = input.value.trim();
  if (pem) await readKeys(pem);
  localStorage.setItem(KEYS, pem);
  return true;
}
