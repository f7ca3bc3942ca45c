// Above the composer: input that waits for its turn, and messages on their way to the server.

import { coalesce } from "../lib/async.js";
import { h, list } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { button } from "../lib/widgets.js";
import { call, get } from "../net/api.js";
import { can } from "../net/caller.js";
import { textOf } from "./blocks.js";
import { discard, mark, outbox } from "./outbox.js";

/** @import { Cell } from "../lib/async.js" */
/** @import { Letter } from "./outbox.js" */
/** @import { Block, Row, WaitingInput } from "./types.js" */

/** @param {Block[]} blocks */
function gist(blocks) {
  return h("span", "tray-text", textOf(blocks).slice(0, 300) || plural(blocks.length, "attachment"));
}

/**
 * @param {Cell<Row>} row
 * @param {AbortSignal} signal
 */
export function waitingInput(row, signal) {
  const path = `v1/sessions/${row.value.session_id}/queue`;
  const element = h("ul", { className: "tray queue", ariaLabel: "Waiting input" });
  const show = list(element, (/** @type {WaitingInput} */ input) =>
    h("li", {}, h("b", {}, "Waiting"), gist(input.blocks), can("write") && button("Withdraw", () => call("DELETE", `${path}/${input.command_id}`), "quiet")),
  (input) => input.command_id);
  // If the queue is refused, so is the session, and the page says that.
  row.watch(coalesce(async () => show(row.value.waiting_inputs ? await get(path, signal).then(({ inputs }) => inputs, () => []) : [])), signal);
  return element;
}

/**
 * @param {string} session empty for messages that start one
 * @param {(blocks: Block[]) => void} edit takes a refused message back
 * @param {AbortSignal} signal
 */
export function unsent(session, edit, signal) {
  const element = h("ul", { className: "tray unsent", ariaLabel: "Unsent messages" });
  const show = list(element, (/** @type {Letter} */ letter) => {
    if (!letter.refusal) return h("li", "sending", h("b", {}, "Sending"), gist(letter.blocks));
    const takeBack = () => {
      edit(letter.blocks);
      discard(letter);
    };
    return h("li", { className: "refused", role: "alert" }, h("b", {}, "Not sent"), gist(letter.blocks),
      button("Retry", () => mark(letter), "quiet"), button("Edit", takeBack, "quiet"), h("small", {}, letter.refusal));
  }, (letter) => letter.key + letter.refusal);
  outbox.watch((letters) => show(letters.filter((letter) => letter.session === session)), signal);
  return element;
}
