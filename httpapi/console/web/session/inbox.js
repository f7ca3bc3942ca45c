import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { emptyState } from "../lib/widgets.js";
import { needed, waitingRelayList } from "../shell/needs.js";
import { page } from "../shell/page.js";
import { gateCard } from "./gate.js";
import { gates, titleOf } from "./sessions.js";
import { gateList } from "./settled.js";

/**
 * The open gates of all sessions, and the relays that need their owner.
 * @param {AbortSignal} signal
 */
export async function inboxPage(signal) {
  const items = h("div", "column inbox");
  const empty = emptyState("check", "Nothing needs you", "When an agent wants approval or has a question, it waits here, and the tab's title counts it.");
  const show = gateList(items, (open) => h("article", {},
    h("header", {}, h("a", { href: `#/sessions/${open.session_id}` }, titleOf(open)), h("span", "tag", open.agent), clock(open.opened_at)),
    gateCard(open)));
  gates.watch((all) => show(all ?? []), signal);
  for (const cell of [gates, needed]) cell.watch(() => (empty.hidden = !gates.value || needed.value > 0), signal);
  return page("Inbox", [], h("div", "scroll", items, empty, waitingRelayList(signal)));
}
