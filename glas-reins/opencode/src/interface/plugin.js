// The plugin for OpenCode's own interface. It puts the guard in place, and tells Glas of each turn.
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import { guard } from "../guard.js";

/**
 * @typedef {{ type: string, text?: string, prompt?: string, synthetic?: boolean, source?: unknown }} Part
 * @typedef {Part & { sessionID: string, tool?: string, state?: { status: string, input: { command?: string } } }} StoredPart
 * @typedef {{ name: string, data?: { message?: string } }} Failure
 * @typedef {{ type: string, properties: { sessionID: string, part?: StoredPart, error?: Failure } }} BusEvent
 * @typedef {{ id: string, isCompaction: boolean, isCompacting?: boolean, hasCalls?: boolean,
 *   isAnswered?: boolean, isOver?: boolean, error?: Failure }} Turn
 * @typedef {{ session: { get(request: object): Promise<{ data?: { parentID?: string } }>,
 *   promptAsync(request: object): Promise<unknown> } }} Client
 */

/** @type {{ port: number, folder: string, commands: Record<string, string>, resume?: { id: string, text: string } }} */
const settings = JSON.parse(fs.readFileSync(new URL("../glas.json", import.meta.url), "utf8"));
const SHELL_MARK = "The following tool was executed by the user";

// Only the thread that draws the screen is to go without the proxy for some hosts.
process.env.no_proxy = process.env.NO_PROXY = process.env.GLAS_NO_PROXY;

// `/move` would make a worktree here, and take the workspace's changes along. A file is in its way.
const worktrees = `${process.env.XDG_DATA_HOME || `${os.homedir()}/.local/share`}/opencode/worktree`;
fs.writeFile(worktrees, "", { flag: "wx" }, () => {});

// Glas takes one connection, and this one is made before any command can run.
const glas = net.connect(settings.port, "127.0.0.1").setNoDelay();
/** @type {((value?: unknown) => void)[]} */
const unanswered = [];
glas.on("data", (answers) => unanswered.splice(0, answers.length).forEach((resolve) => resolve()));
glas.on("error", () => {});

/**
 * Resolves once Glas has read the event.
 * @param {object} event
 */
function tell(event) {
  glas.write(`${JSON.stringify(event)}\n`);
  return new Promise((resolve) => unanswered.push(resolve));
}

/** The latest turn of each conversation. @type {Map<string, Turn>} */
const turns = new Map();
/** What the person has typed there since its last request. @type {Map<string, string[]>} */
const typed = new Map();
/** The conversations of subagents. @type {Set<string>} */
const subagents = new Set();
/** The conversations whose next call is the person's `!command`. @type {Set<string>} */
const inShell = new Set();
/** The slash command that is being sent there, as typed. @type {Map<string, string>} */
const slashCommands = new Map();
/** @type {string[]} */
const commands = [];

/**
 * A message that is typed while the agent works joins that turn.
 * @param {string} session
 * @param {boolean} isCompacting
 */
async function turnOfRequest(session, isCompacting) {
  const prompts = isCompacting ? [] : (typed.get(session)?.splice(0) ?? []);
  let turn = turns.get(session);
  if (!turn || turn.isOver || ((turn.isAnswered || turn.isCompaction) && prompts.length > 0)) {
    turn = { id: crypto.randomUUID(), isCompaction: isCompacting };
    turns.set(session, turn);
    const told = isCompacting ? [] : commands.splice(0);
    await tell({ type: "glas.turn", turn: turn.id, prompt: prompts.join("\n\n"), commands: told });
  }
  Object.assign(turn, { isCompacting, hasCalls: false, error: undefined });
  if (!isCompacting) turn.isAnswered = false;
  return turn;
}

/** @param {BusEvent} event */
function followTurn({ type, properties: { sessionID, part, error } }) {
  if (part?.synthetic && part.text === SHELL_MARK) inShell.add(part.sessionID);
  else if (part?.type === "tool" && inShell.delete(part.sessionID)) commands.push(part.state?.input.command ?? "");

  const turn = turns.get(part?.sessionID ?? sessionID);
  if (!turn || turn.isOver) return;
  if (part?.state?.status === "running") turn.hasCalls = true;
  if (part?.type === "step-finish" && turn.isCompacting === turn.isCompaction) turn.isAnswered = !turn.hasCalls;
  // It counts only if no request follows, as one does after a full context window.
  if (type === "session.error") turn.error = error;
  if (type !== "session.idle") return;
  turn.isOver = true;
  const failure = turn.error?.name === "MessageAbortedError" ? undefined : turn.error;
  tell({ type: "glas.idle", turn: turn.id, answered: turn.isAnswered, error: failure?.data?.message ?? failure?.name });
}

/**
 * OpenCode would run a template's snippets and attach the files that it names, so it never sees the
 * real one. A built-in command's subagent would be started by no call, so its prompt is sent instead.
 * @param {{ command: string, sessionID: string, arguments: string }} input
 * @param {{ parts: Part[] }} output
 */
async function expandCommand({ command, sessionID, arguments: given }, { parts }) {
  const first = parts[0];
  let text = first.text ?? first.prompt;
  if (Object.hasOwn(settings.commands, command)) {
    const body = settings.commands[command];
    const words = (given.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replace(/^(["'])(.*)\1$/s, "$2"));
    const place = /\$ARGUMENTS|\$([1-9])/g;
    const filled = body.replace(place, (_, number) => (number ? (words[number - 1] ?? "") : given));
    text = body.search(place) >= 0 ? filled : `${body}\n\n${given}`.trim();
  }
  parts[0] = { type: "text", text };
  slashCommands.set(sessionID, `/${command} ${given}`.trim());
}

/**
 * @param {Client} client
 * @param {string} id
 */
async function isSubagent(client, id) {
  if (!turns.has(id) && (await client.session.get({ path: { id } })).data?.parentID) subagents.add(id);
  return subagents.has(id);
}

/**
 * @param {{ directory: string, client: Client }} instance
 * @param {ReturnType<typeof guard>} guarded
 */
const hooks = ({ directory, client }, guarded) => ({
  ...guarded,
  "command.execute.before": expandCommand,

  /** @param {{ event: BusEvent }} input */
  async event(input) {
    guarded.event(input);
    if (input.event.properties) followTurn(input.event);
  },

  /** @type {(input: { sessionID: string }, output: { parts: Part[] }) => Promise<void>} */
  async "chat.message"(input, output) {
    const { sessionID } = input;
    // Only what the person has attached tells where it stands in their message.
    if (!output.parts.some((part) => part.source)) await guarded["chat.message"](input, output);
    if (await isSubagent(client, sessionID)) return;
    const text = output.parts.find((part) => part.type === "text" && !part.synthetic)?.text;
    typed.set(sessionID, [...(typed.get(sessionID) ?? []), slashCommands.get(sessionID) ?? text ?? ""]);
    slashCommands.delete(sessionID);
  },

  /** @type {(input: { sessionID: string, agent: string }, output: { headers: Record<string, string> }) => Promise<void>} */
  async "chat.headers"({ sessionID, agent }, { headers }) {
    if (directory !== settings.folder) headers["x-glas-role"] = "moved";
    else if (await isSubagent(client, sessionID)) headers["x-glas-role"] = "subagent";
    else if (agent === "compaction" || typed.has(sessionID)) {
      headers["x-glas-role"] = agent === "compaction" ? "compaction" : "main";
      headers["x-glas-turn"] = (await turnOfRequest(sessionID, agent === "compaction")).id;
    }
  },

  /** @type {(input: { tool: string }, output: { args: { task_id?: string } }) => Promise<void>} */
  async "tool.execute.before"(input, output) {
    // The model could otherwise write into the person's conversations, as if they had typed.
    const resumed = input.tool === "task" && output.args.task_id;
    if (resumed && !(await isSubagent(client, resumed))) delete output.args.task_id;
    await guarded["tool.execute.before"](input, output);
  },

  /** @type {(input: { sessionID: string }, output: { enabled: boolean }) => Promise<void>} */
  async "experimental.compaction.autocontinue"({ sessionID }, output) {
    // After the last reply, going on would be a turn that nobody typed.
    const turn = turns.get(sessionID);
    if (turn?.isAnswered && !turn.isCompaction && !typed.get(sessionID)?.length) output.enabled = false;
  },
});

export default {
  id: "glas",
  /** @param {{ directory: string, client: Client }} instance */
  async server(instance) {
    const guarded = guard(tell);
    await tell({ type: "glas.guarded" });
    // OpenCode ignores `--prompt` when it resumes a conversation.
    const { id, text } = settings.resume ?? {};
    delete settings.resume;
    if (id) instance.client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text }] } });
    return hooks(instance, guarded);
  },
};
