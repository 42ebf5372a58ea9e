// A call in plain words, and the arguments that are worth showing as more than JSON.

import { h } from "../dom.js";
import { number, preview } from "../format.js";
import { markdown } from "../markdown.js";

const MOST_TODOS = 100;

/** Each common tool's verb, and the arguments that say most about a call of it. */
const VERBS = new Map([
  ["read_file", ["Read", "path"]],
  ["write_file", ["Write", "path"]],
  ["search_replace", ["Edit", "path"]],
  ["grep", ["Search for", "pattern"]],
  ["list_dir", ["List", "pattern", "path"]],
  ["run_terminal_cmd", ["Run", "command"]],
  ["start_command", ["Start", "command"]],
  ["command_output", ["Check on command", "id"]],
  ["stop_command", ["Stop command", "id"]],
  ["web_fetch", ["Fetch", "url"]],
  ["web_search", ["Search the web for", "query"]],
  ["task", ["Delegate", "title", "prompt"]],
  ["todo_write", ["Update the to-do list"]],
  ["update_goal", ["Set the goal", "goal"]],
  ["ask_user_question", ["Ask", "question"]],
  ["enter_plan_mode", ["Begin to plan"]],
  ["exit_plan_mode", ["Propose a plan"]],
  ["skill", ["Load the skill", "name"]],
  ["memory_search", ["Search its notes for", "query"]],
  ["memory_get", ["Read the note", "name"]],
  ["memory_put", ["Write the note", "name"]],
  ["memory_delete", ["Delete the note", "name"]],
]);
const TELLING = ["command", "pattern", "path", "title", "prompt", "url", "query", "question"];
const COMMANDS = ["run_terminal_cmd", "start_command", "command_output", "stop_command"];

const TODO_MARKS = new Map([
  ["completed", ["☑", "Done: "]],
  ["in_progress", ["▶", "Under way: "]],
]);

/** @typedef {{ tool: string, arguments: any }} Decided */

export const isCommand = (/** @type {Decided} */ { tool }) => COMMANDS.includes(tool);

/** Whether its result is worth a glance even if it went well. */
export const isWorthAGlance = (/** @type {Decided} */ call) =>
  isCommand(call) || !VERBS.has(call.tool);

/**
 * A tool that is not a common one goes by its name.
 * @param {Decided} call
 */
export function wording({ tool, arguments: said }) {
  if (tool === "run_terminal_cmd" && said?.input_to !== undefined) return input(said);
  const [verb, ...names] = VERBS.get(tool) ?? [preview(tool, 60), ...TELLING];
  const values = names.map((name) => said?.[name]);
  const telling = values.find((value) => ["string", "number"].includes(typeof value));
  return { verb, subject: String(telling ?? (VERBS.has(tool) ? "" : JSON.stringify(said))) };
}

/**
 * A call that gives keys to a command which an earlier call left running.
 * @param {{ command: string, running_command?: string }} said
 */
function input({ command, running_command = "a running command" }) {
  if (command === "") return { verb: "Wait for", subject: String(running_command) };
  if (command === "\u0003") return { verb: "Interrupt", subject: String(running_command) };
  const keys = String(command).replace(/\n$/, "");
  return { verb: "Type", subject: `\`${keys}\` into ${running_command}` };
}

/**
 * The to-do list or the plan that a call sets out.
 * @param {Decided} call
 */
export function writing({ tool, arguments: said }) {
  if (tool === "exit_plan_mode" && typeof said?.plan === "string") return markdown(said.plan);
  // Codex has a `plan` of `step`s.
  const todos = tool === "todo_write" && (said?.todos ?? said?.plan);
  if (!Array.isArray(todos) || !todos.length) return null;
  const items = todos.slice(0, MOST_TODOS).map((todo) => {
    const [mark, words] = TODO_MARKS.get(todo?.status) ?? ["☐", "To do: "];
    const text = todo?.content ?? todo?.step;
    return h(
      TODO_MARKS.has(todo?.status) ? `li.${todo.status}` : "li",
      h("span", { "aria-hidden": "true" }, mark),
      h("span.unseen", words),
      h("span", preview(typeof text === "string" ? text : JSON.stringify(todo), 1000)),
    );
  });
  const rest = todos.length - items.length;
  return h("ul.todos", items, rest > 0 && h("li.muted", `and ${number(rest)} more`));
}
