// Cost and tokens in words. What is not known is never a number.

import { count, money, number } from "../format.js";

/**
 * What some runs used, as the API gives it.
 * @typedef {object} Totals
 * @property {number} runs
 * @property {number} subagent_runs
 * @property {number} input_tokens
 * @property {number} cached_tokens
 * @property {number} output_tokens
 * @property {number | null} cost_usd
 * @property {number} unpriced_runs
 * @property {number} unknown_runs
 * @property {number} estimated_runs
 */

/** @param {Totals} usage */
export const allTokens = (usage) => usage.input_tokens + usage.output_tokens;

/**
 * A cost that leaves out some use ends in `+`.
 * @param {Totals} usage
 */
export function cost({ cost_usd, unpriced_runs, unknown_runs }) {
  if (cost_usd === null) return unpriced_runs ? "no price" : "unknown";
  const amount = !cost_usd ? "$0.00" : cost_usd < 0.0001 ? "<$0.0001" : money(cost_usd);
  return unpriced_runs || unknown_runs ? `${amount}+` : amount;
}

/**
 * @param {Totals} usage
 * @param {number} amount One of its counts of tokens.
 */
export const tokens = (usage, amount) =>
  usage.unknown_runs && !allTokens(usage) ? "unknown" : number(amount);

/**
 * What a reader of the figures must know, in sentences.
 * @param {Totals} usage
 */
export function caveats(usage) {
  /** @type {[number, string][]} */
  const all = [
    [usage.subagent_runs, "Subagents, each counted once and apart from its parent"],
    [usage.unpriced_runs, "With no price, so in the tokens and not in the cost"],
    [usage.unknown_runs, "Observed agents, whose tokens and cost are unknown"],
    [usage.estimated_runs, "With estimated tokens, since the provider gave none"],
  ];
  return all.filter(([runs]) => runs).map(([runs, what]) => `${what}: ${count(runs, "run")}.`);
}
