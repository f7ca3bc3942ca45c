// A coding session's branch, and what differs on it, beside the conversation.

import { BranchView } from "../code/diff.js";
import { Cell, coalesce, sleep } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { literal } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { copyButton, iconButton, messageOf } from "../lib/widgets.js";
import { get } from "../net/api.js";

/** @import { BranchDiff } from "../code/diff.js" */
/** @import { Row } from "./types.js" */

/** Each reading runs git on the server, so two are at least this many milliseconds apart. */
const pause = 2000;

/**
 * The panel, and the button that opens it. It reads the diff only while it is open, and again as the session goes on.
 * @param {Cell<Row>} row
 * @param {AbortSignal} signal
 */
export function changesPanel(row, signal) {
  const open = new Cell(false);
  const [branch, problem, view] = [h("code"), h("p", { className: "problem", role: "alert" }), new BranchView()];
  const toggle = h("button", { className: "button changes-toggle", ariaLabel: "Changes", onclick: () => (open.value = !open.value) },
    icon("branch"), h("span", "wide-only", "Changes"));
  const close = iconButton("close", "Close the changes", () => (open.value = false));
  const element = h("section", { className: "changes", ariaLabel: "Changes", onkeydown: ({ key }) => void (key === "Escape" && (open.value = false)) },
    h("header", {}, icon("branch"), branch, copyButton(branch, "Copy the branch's name"), h("span", "spacer"), close),
    h("div", "changes-body", problem, view.element));

  const refresh = coalesce(async () => {
    if (!open.value || signal.aborted) return;
    await get(`v1/sessions/${row.value.session_id}/diff`, signal).then((/** @type {BranchDiff} */ diff) => {
      fill(problem);
      view.show(diff);
    }, (error) => fill(problem, messageOf(error)));
    await sleep(pause, signal);
  });
  row.watch((latest) => {
    toggle.hidden = !latest.branch;
    if (branch.textContent !== literal(latest.branch ?? "")) fill(branch, literal(latest.branch ?? ""));
    refresh();
  }, signal);
  open.watch((shown) => {
    element.hidden = !shown;
    toggle.ariaExpanded = String(shown);
    refresh();
  }, signal);
  open.onChange((shown) => (shown ? close : toggle).focus(), signal);
  return { element, toggle };
}
