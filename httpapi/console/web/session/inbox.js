import { h, list } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { emptyState } from "../lib/widgets.js";
import { page } from "../shell/page.js";
import { gateCard } from "./gate.js";
import { gates, titleOf } from "./sessions.js";

/** @import { OpenGate } from "./types.js" */

/**
 * The open gates of all sessions.
 * @param {AbortSignal} signal
 */
export async function inboxPage(signal) {
  const items = h("div", "column inbox");
  const empty = emptyState("check", "Nothing needs you", "When an agent wants approval or has a question, it waits here, and the tab's title counts it.");
  const show = list(items, (/** @type {OpenGate} */ open) => h("article", {},
    h("header", {}, h("a", { href: `#/sessions/${open.session_id}` }, titleOf(open)), h("span", "tag", open.agent), clock(open.opened_at)),
    gateCard(open)), ({ gate }) => gate.id);
  gates.watch((all) => {
    show(all ?? []);
    empty.hidden = all?.length !== 0;
    items.hidden = !all?.length;
  }, signal);
  return page("Inbox", [], h("div", "scroll", items, empty));
}
