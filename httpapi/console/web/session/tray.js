// Above the composer: input that waits for its turn, and messages on their way to the server.

import { act, actButton, choices } from "../lib/act.js";
import { coalesce } from "../lib/async.js";
import { h, list } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { call, get } from "../net/api.js";
import { can } from "../net/caller.js";
import { textOf } from "./blocks.js";
import { discard, outbox, retry } from "./outbox.js";

/** @import { Cell } from "../lib/async.js" */
/** @import { Composer } from "./composer.js" */
/** @import { Letter } from "./outbox.js" */
/** @import { Row, WaitingInput } from "./types.js" */

/**
 * @param {string} text
 * @param {number} attachments
 */
function gist(text, attachments) {
  return h("span", { className: "tray-text", dir: "auto" }, text.slice(0, 300) || plural(attachments, "attachment"));
}

/**
 * @param {Cell<Row>} row
 * @param {AbortSignal} signal
 */
export function waitingInput(row, signal) {
  const path = `v1/sessions/${row.value.session_id}/queue`;
  const element = h("ul", { className: "tray queue", ariaLabel: "Waiting input" });
  const show = list(element, (/** @type {WaitingInput} */ { command_id: id, blocks }) => h("li", {}, h("b", {}, "Waiting"), gist(textOf(blocks), blocks.length),
    can("write") && choices(id, actButton("Withdraw", () => act(id, "Withdrawing…", () => call("DELETE", `${path}/${id}`)), "quiet"))),
  (input) => input.command_id);
  // If the queue is refused, so is the session, and the page says that.
  row.watch(coalesce(async () => show(row.value.waiting_inputs ? await get(path, signal).then(({ inputs }) => inputs, () => []) : [])), signal);
  return element;
}

/**
 * @param {string} session empty for messages that start one
 * @param {Composer} composer takes a message back
 * @param {AbortSignal} signal
 */
export function unsent(session, composer, signal) {
  const element = h("ul", { className: "tray unsent", ariaLabel: "Unsent messages" });
  const show = list(element, (/** @type {Letter} */ letter) => {
    const words = gist(letter.text, letter.files?.length ?? 0);
    const takeBack = () => {
      composer.insert(letter);
      discard(letter);
    };
    if (!letter.refusal) return h("li", "sending", h("b", {}, "Sending"), words, actButton("Cancel", takeBack, "quiet"));
    return h("li", { className: "refused", role: "alert" }, h("b", {}, "Not sent"), words,
      actButton("Retry", () => retry(letter), "quiet"), actButton("Edit", takeBack, "quiet"), h("small", {}, letter.refusal));
  }, (letter) => letter.key + letter.refusal);
  outbox.watch((letters) => show(letters.filter((letter) => letter.session === session)), signal);
  return element;
}
