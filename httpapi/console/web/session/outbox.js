// Messages that the server has not yet acknowledged. They are kept through a
// reload, and each has one idempotency key, so however often it is sent, it runs once.

import { Cell, coalesce } from "../lib/async.js";
import { randomID } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { messageOf } from "../lib/widgets.js";
import { insist, signedOut } from "../net/api.js";
import { control } from "./control.js";

/** @import { Block } from "./types.js" */

/**
 * @typedef {object} Letter
 * @property {string} key
 * @property {string} session empty for a message that starts a session
 * @property {string} [agent] of that session
 * @property {Block[]} blocks
 * @property {string} [refusal] why the server did not take it
 */

export const outbox = new Cell(/** @type {Letter[]} */ (recall("outbox") ?? []));
outbox.onChange((letters) => remember("outbox", letters));

/** The session that a message from this tab has started last. */
export const started = new Cell("");

/** @param {Omit<Letter, "key">} letter */
export function post(letter) {
  outbox.value = [...outbox.value, { ...letter, key: randomID() }];
  deliver();
}

/** @param {Letter} letter */
export function discard(letter) {
  outbox.value = outbox.value.filter(({ key }) => key !== letter.key);
}

/**
 * @param {Letter} letter
 * @param {string} [refusal] none to try again
 */
export function mark(letter, refusal) {
  outbox.value = outbox.value.map((other) => (other.key === letter.key ? { ...letter, refusal } : other));
  deliver();
}

/** Sends one message at a time, which keeps their order. */
export const deliver = coalesce(async () => {
  for (let letter; !signedOut.value && (letter = outbox.value.find(({ refusal }) => !refusal)); ) {
    const { key, session, agent, blocks } = letter;
    try {
      const reply = await (session
        ? control(session, "input", { blocks }, key)
        : insist("POST", "v1/sessions", { body: { agent, blocks }, headers: { "Idempotency-Key": key } }));
      discard(letter);
      if (!session) started.value = reply.session_id;
    } catch (error) {
      mark(letter, messageOf(error));
    }
  }
});
