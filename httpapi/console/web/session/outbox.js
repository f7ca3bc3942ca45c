// Messages that the server has not yet acknowledged. They are kept through a
// reload, and each has one idempotency key, so however often it is sent, it runs once.

import { Cell, coalesce } from "../lib/async.js";
import { randomID } from "../lib/format.js";
import { keep, kept, keptNames, thisTab } from "../lib/store.js";
import { messageOf } from "../lib/widgets.js";
import { insist, signedOut } from "../net/api.js";
import { control } from "./control.js";
import { fileBlock } from "./files.js";

/** @import { Writing } from "./composer.js" */
/** @import { Block } from "./types.js" */

/**
 * @typedef {object} Address
 * @property {string} session empty for a message that starts a session
 * @property {object} [create] what to create that session with, such as its agent
 */

/** @typedef {Writing & Address & { key: string, tab: string, at: number, refusal?: string }} Letter the refusal says why it waits for the user */

/** How long the server remembers a key, less a margin. */
const keyLifetime = 23 * 3600_000;

export const outbox = new Cell(/** @type {Letter[]} */ ([]));

/** The session that a message from this tab has started last. */
export const started = new Cell("");

/** @type {{ key: string, stop: AbortController } | undefined} */
let sending;

/** Takes up the messages from before a reload. Those of another tab or another day are sent only if the user says so. */
export function openOutbox() {
  /** @type {Letter[]} */
  const letters = keptNames("letter.").map(kept);
  outbox.value = letters.sort((a, b) => a.at - b.at).map((letter) => (letter.tab === thisTab && Date.now() - letter.at < keyLifetime ? letter
    : { refusal: "You wrote this earlier or in another tab, and the server had not confirmed it.", ...letter }));
  deliver();
}

/** @param {Writing & Address} message */
export function post(message) {
  const letter = { ...message, key: randomID(), tab: thisTab, at: Math.max(Date.now(), (outbox.value.at(-1)?.at ?? 0) + 1) };
  keep(`letter.${letter.key}`, letter);
  outbox.value = [...outbox.value, letter];
  deliver();
}

/** @param {Letter} letter */
export function retry(letter) {
  amend(letter, { refusal: undefined, tab: thisTab });
  deliver();
}

/** @param {Letter} letter which is not sent from now on, though it may have arrived */
export function discard({ key }) {
  if (sending?.key === key) sending.stop.abort();
  keep(`letter.${key}`, undefined);
  outbox.value = outbox.value.filter((other) => other.key !== key);
}

/**
 * @param {Letter} letter
 * @param {Partial<Letter>} changes
 */
function amend({ key }, changes) {
  outbox.value = outbox.value.map((letter) => (letter.key === key ? { ...letter, ...changes } : letter));
  keep(`letter.${key}`, outbox.value.find((letter) => letter.key === key));
}

/** Sends one message at a time, which keeps their order. */
const deliver = coalesce(async () => {
  for (let letter; !signedOut.value && (letter = outbox.value.find(({ refusal }) => !refusal)); ) {
    sending = { key: letter.key, stop: new AbortController() };
    try {
      await (letter.session ? send : start)(letter, sending.stop.signal);
    } catch (error) {
      amend(letter, { refusal: messageOf(error) });
    }
  }
});

/**
 * Starts a session. What was written after its first message goes into it too, and so does a first message that has files.
 * @param {Letter} letter
 * @param {AbortSignal} signal
 */
async function start(letter, signal) {
  const { key, create, text, files = [] } = letter;
  const blocks = files.length > 0 ? undefined : textBlocks(text);
  const { session_id: session } = await insist("POST", "v1/sessions", { body: { ...create, blocks }, headers: { "Idempotency-Key": key }, signal });
  for (const other of outbox.value) {
    const follows = !other.session && !other.refusal && JSON.stringify(other.create) === JSON.stringify(create);
    if (follows && !(blocks && other.key === key)) amend(other, { session });
  }
  if (blocks) discard(letter);
  started.value = session;
}

/**
 * @param {Letter} letter
 * @param {AbortSignal} signal
 */
async function send(letter, signal) {
  const { key, session, text, files = [] } = letter;
  const blocks = [];
  for (const [i, attachment] of files.entries()) {
    const path = `v1/sessions/${session}/files?name=${encodeURIComponent(attachment.file.name)}`;
    const { file_id } = await insist("POST", path, { body: attachment.file, headers: { "Idempotency-Key": `${key}.${i}` }, signal });
    blocks.push(fileBlock(attachment, file_id));
  }
  await control(session, "input", { blocks: [...blocks, ...textBlocks(text)] }, key, signal);
  discard(letter);
}

/**
 * @param {string} text
 * @returns {Block[]}
 */
function textBlocks(text) {
  return text ? [{ type: "text", Text: text }] : [];
}
