// All that waits for the user: the open gates, and the relays that need their owner.

import { Cell, coalesce } from "../lib/async.js";
import { h, list } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { call } from "../net/api.js";
import { caller } from "../net/caller.js";
import { visible } from "../net/link.js";
import { gates } from "../session/sessions.js";
import { notify } from "./notify.js";

/** @import { Need } from "../relay/types.js" */

/** @typedef {{ relay_id: string, title: string, needs_owner: Need, updated_at: string }} WaitingRelay */

/** Relays are not in the stream of changes, so they are asked for: every so many milliseconds, or five times as seldom in a hidden tab. */
const beat = 3000;

const waitingRelays = new Cell(/** @type {WaitingRelay[]} */ ([]));

/** How many things wait. */
export const needed = new Cell(0);
for (const cell of [gates, waitingRelays]) cell.watch(() => (needed.value = (gates.value?.length ?? 0) + waitingRelays.value.length));

/** @type {Record<Need, string>} */
const needs = {
  question: "An agent has asked you a question, and nobody can approve until you answer.",
  paused: "It has paused itself, and goes on only if you resume it.",
  full: "It is full. Close it, and start another.",
};

/** Reads the waiting relays again. After a failure they stay as they were, until the next beat. */
export const refreshNeeds = coalesce(async () => {
  await call("GET", "relay/v1/relays?needs_owner=true&limit=1000").then((reply) => (waitingRelays.value = reply.relays), () => {});
});

/** Keeps the waiting relays current, for a caller who has any, and tells of each new need. */
export function followNeeds() {
  if (caller.session_id || caller.owner) return;
  let beats = 0;
  setInterval(() => (visible.value || ++beats % 5 === 0) && refreshNeeds(), beat);
  visible.onChange((shown) => shown && refreshNeeds());
  refreshNeeds();

  /** @type {Map<string, Notification | undefined> | undefined} by relay and need; what waited when the page was opened is no news */
  let told;
  waitingRelays.onChange((all) => {
    const before = told;
    told = new Map(all.map(({ relay_id, title, needs_owner }) => {
      const tag = `${relay_id}.${needs_owner}`;
      return [tag, !before || before.has(tag) ? before?.get(tag) : notify(tag, `${title} needs you`, needs[needs_owner], `#/relays/${relay_id}`)];
    }));
    for (const [tag, notification] of before ?? []) if (!told.has(tag)) notification?.close();
  });
}

/**
 * The relays' part of the inbox.
 * @param {AbortSignal} signal
 */
export function waitingRelayList(signal) {
  const element = h("div", "column inbox");
  waitingRelays.watch(list(element, (/** @type {WaitingRelay} */ { relay_id, title, needs_owner, updated_at }) => h("article", {},
    h("header", {}, h("a", { href: `#/relays/${relay_id}` }, title), h("span", "tag", "relay"), clock(updated_at)),
    h("div", "gate", h("p", {}, needs[needs_owner]), h("div", "actions", h("a", { className: "button", href: `#/relays/${relay_id}` }, "Open the relay"))))),
  signal);
  return element;
}
