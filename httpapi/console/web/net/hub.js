// A browser opens at most six HTTP/1.1 connections to a host, for all its tabs.
// The hub keeps the held ones to four: it follows the list's changes once for
// every tab, and deals out three slots for streams of sessions.

import { backoff, sleep } from "../lib/async.js";
import { Refusal } from "./api.js";
import { frames } from "./stream.js";

/** @import { Frame } from "./stream.js" */

/** @typedef {"connecting" | "online" | "offline" | "signed-out"} LinkState */

/**
 * What a tab tells the hub, whenever it changes and every two seconds.
 * @typedef {object} Presence
 * @property {number} claim how much it wants a slot; 0 for not at all
 * @property {boolean} [leaving]
 */

/** @typedef {{ link: LinkState } | { changes: Frame[] } | { slot: boolean }} News */

const slots = 3;
/** A tab that crashed or was frozen cannot say so. It loses its slot, and later its news. */
const slotLease = 8_000;
const newsLease = 150_000;

/** @type {Map<MessagePort, { claim: number, seen: number, slot?: boolean }>} */
const tabs = new Map();
/** @type {LinkState} */
let link = "connecting";
let following = false;

/**
 * Serves a tab.
 * @param {MessagePort} port
 */
export function admit(port) {
  port.onmessage = (/** @type {MessageEvent<Presence>} */ { data }) => {
    if (!following) follow();
    if (!tabs.has(port)) port.postMessage({ link });
    tabs.set(port, { claim: data.claim, seen: Date.now() }); // With no slot on record, it gets an answer.
    if (data.leaving) tabs.delete(port);
    deal();
  };
}

function deal() {
  let free = slots;
  for (const [port, tab] of [...tabs].sort(([, a], [, b]) => b.claim - a.claim)) {
    const silent = Date.now() - tab.seen;
    const slot = tab.claim > 0 && silent < slotLease && free-- > 0;
    if (slot !== tab.slot) port.postMessage({ slot });
    tab.slot = slot;
    if (silent > newsLease) tabs.delete(port);
  }
}

/** @param {News} news */
function tell(news) {
  for (const port of tabs.keys()) port.postMessage(news);
}

/** @param {LinkState} state */
function setLink(state) {
  if (state !== link) tell({ link: state });
  link = state;
}

/** Follows the changes until the server turns the sign-in down. The next tab to speak starts it again. */
async function follow() {
  following = true;
  link = "connecting";
  for (let failures = 0; following; failures++) {
    try {
      for await (const changes of frames("v1/changes", new AbortController().signal)) {
        failures = 0;
        setLink("online");
        if (changes.length > 0) tell({ changes });
      }
    } catch (error) {
      following = !(error instanceof Refusal && error.status === 401);
    }
    setLink(following ? "offline" : "signed-out");
    if (following) await sleep(backoff(failures));
  }
}
