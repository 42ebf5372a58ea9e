// What a token may do besides reading. The server decides, and this keeps refusals off the page.

import { actor } from "./format.js";

/** @typedef {{ actor: { type: string, id: string } }} Owned A run or an approval. */
/** @typedef {Owned & { operator: boolean }} Me */

/** @type {(me: Me, it: Owned) => boolean} */
export const mayActOn = (me, it) => me.operator || actor(me.actor) === actor(it.actor);

/** @type {(me: Me, approval: Owned) => boolean} */
export const mayAnswer = (me, approval) => me.actor.type === "adm" && mayActOn(me, approval);
