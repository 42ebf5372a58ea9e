// A plugin that switches off what OpenCode has no setting for. It loads before the first prompt.
import { dlopen } from "bun:ffi";
import fs from "node:fs";
import path from "node:path";

// Commands inherit OpenCode's environment, and can read the original under /proc while it is dumpable.
for (const name of ["OPENCODE_SERVER_PASSWORD", "OPENCODE_CONFIG_CONTENT", "OPENCODE_DB", "XDG_CONFIG_HOME"]) {
  delete process.env[name];
}
const PR_SET_DUMPABLE = 4;
dlopen("libc.so.6", { prctl: { args: ["i32", "u64"], returns: "i32" } }).symbols.prctl(PR_SET_DUMPABLE, 0);

// OpenCode has a second loader of settings, which heeds neither OPENCODE_DISABLE_PROJECT_CONFIG nor
// --pure, and runs the repo's plugins. It reverses the list of paths that it found, so they are
// dropped there. Should a later version do otherwise, it still cannot import a script from disk.
function ignoreRepoSettings() {
  const isSettings = (item) => typeof item === "string" && /^\/(.*\/)?(\.opencode|opencode\.jsonc?)$/s.test(item);
  const toReversed = Array.prototype.toReversed;
  Array.prototype.toReversed = function () {
    return this.every(isSettings) ? [] : toReversed.call(this);
  };
  Bun.plugin({
    name: "glas",
    setup(build) {
      build.onLoad({ filter: /^\/(?!\$bunfs\/)/ }, (file) => {
        throw new Error(`${file.path} is not loaded under Glas`);
      });
    },
  });
}

// OpenCode tells nobody a command's status. It goes first, where the command's output cannot be.
function tellStatus(result) {
  const status = result.metadata.exit;
  result.output = `${Number.isInteger(status) ? `Exit code ${status}` : "No exit code"}\n${result.output}`;
}

// Glas reads the file that this mark names, so a command's own output must not start with it.
function keepMarkTrue(result) {
  if (!result.metadata.truncated && result.output.startsWith("...output truncated...")) result.output = `\n${result.output}`;
}

// OpenCode's own output leaves out its subagents, and a server's has no events.
function tellOfCalls(send, { event }) {
  const part = event.properties?.part;
  if (part?.type !== "tool") return;
  const tell = (type, fields) => send({ type, call: part.callID, ...fields });
  const { status, output, error, metadata } = part.state;
  if (status === "completed" || status === "error") tell("glas.result", { status, text: output ?? error });
  else if (part.tool === "task" && metadata?.sessionId) tell("glas.subagent", { session: metadata.sessionId });
}

// These keep a tool from showing a file that its call did not name.
const hooks = {
  // A subagent's prompt would bring along each `@file` in it.
  "chat.message": async (_, { parts }) => {
    parts.splice(1);
  },
  // A search of one file would cover its whole folder.
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool !== "grep" || !args.path) return;
    if (fs.statSync(args.path).isDirectory()) return;
    args.path = fs.realpathSync(args.path);
    args.include = "/" + path.basename(args.path).replace(/[\\*?[\]{} ]/g, "\\$&");
  },
  "tool.execute.after": async ({ tool }, result) => {
    if (tool === "bash") {
      keepMarkTrue(result);
      tellStatus(result);
    }
    if (tool !== "read") return;
    // A read would add the AGENTS.md or CONTEXT.md of the folders above the file.
    result.output = result.output.replace(/(\n<\/content>)\s*<system-reminder>.*/s, "$1");
    result.metadata.loaded = [];
  },
};

let isIgnoringRepo = false;

// Puts the guard in place, and gives its hooks. `send` takes each event for Glas.
export function guard(send) {
  if (!isIgnoringRepo) ignoreRepoSettings();
  isIgnoringRepo = true;
  return { ...hooks, event: (input) => tellOfCalls(send, input) };
}

// The task's pictures go with the first message, which is the task.
function attachImages(images, parts) {
  const [{ id, sessionID, messageID }] = parts;
  const attach = ({ media_type: mime, data }, number) => {
    parts.push({ id: `${id}${number}`, sessionID, messageID, type: "file", mime, url: `data:${mime};base64,${data}` });
  };
  images.splice(0).forEach(attach);
}

export default {
  id: "glas",
  async server() {
    const print = (event) => process.stdout.write(`${JSON.stringify(event)}\n`);
    const guarded = guard(print);
    const images = JSON.parse(fs.readFileSync(new URL("../images.json", import.meta.url), "utf8"));
    print({ type: "glas.guarded" });
    return {
      ...guarded,
      async "chat.message"(input, output) {
        await guarded["chat.message"](input, output);
        attachImages(images, output.parts);
      },
    };
  },
};
