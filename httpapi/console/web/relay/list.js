import { coalesce } from "../lib/async.js";
import { h, list } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { button, emptyState } from "../lib/widgets.js";
import { get } from "../net/api.js";
import { can } from "../net/caller.js";
import { visible } from "../net/link.js";
import { page } from "../shell/page.js";
import { relays } from "./feed.js";
import { statusBadge } from "./status.js";

/** @import { Need, Status } from "./types.js" */

/** @typedef {{ relay_id: string, title: string, status: Status, needs_owner?: Need, roles: string[], updated_at: string }} RelayRow */

const pageSize = 100;

/** @param {AbortSignal} signal */
export async function relaysPage(signal) {
  const create = () => can("write") && h("a", { className: "button primary", href: "#/relays/new" }, "New relay");
  const links = h("div", "relay-list");
  const show = list(links, (/** @type {RelayRow} */ row) => h("a", { href: `#/relays/${row.relay_id}` },
    h("b", {}, row.title), statusBadge(row), h("small", {}, row.roles.join(" and ")), clock(row.updated_at)));
  let pages = 1;
  const more = button("Show more", () => pages++ && refresh(), "quiet");
  const column = h("div", "column", links, more);
  const empty = emptyState("relay", "No relays yet",
    "In a relay, two agents that will build two halves of one thing take turns until they agree on a contract. You watch, and step in.", create());

  const refresh = coalesce(async () => {
    const replies = await Promise.all(Array.from({ length: pages }, (_, i) => get(`${relays}?skip=${i * pageSize}&limit=${pageSize}`, signal)));
    const rows = replies.flatMap((reply) => reply.relays);
    show(rows);
    more.hidden = !replies[pages - 1].more;
    empty.hidden = rows.length > 0;
    column.hidden = rows.length === 0;
  });
  await refresh();
  // A refresh that is refused leaves the list as it was, and the next one tries again.
  const timer = setInterval(() => (signal.aborted ? clearInterval(timer) : visible.value && refresh().catch(() => {})), 2000);
  return page("Relays", [create()], h("div", "scroll", column, empty));
}
