// This tab's side of the hub.

import { Cell } from "../lib/async.js";
import { signedOut } from "./api.js";
import { caller, identityOf } from "./caller.js";
import { admit } from "./hub.js";

/** @import { LinkState, News, Presence } from "./hub.js" */
/** @import { Frame } from "./stream.js" */

export const link = new Cell(/** @type {LinkState} */ ("connecting"));

/** Whether this tab may hold a stream open. */
export const slot = new Cell(false);

/** What this tab has to stream: nothing, an idle session or a running one. */
export const interest = new Cell(/** @type {"none" | "idle" | "running"} */ ("none"));

export const visible = new Cell(!document.hidden);
document.addEventListener("visibilitychange", () => (visible.value = !document.hidden));

let lastUsed = Date.now();

/** Running sessions come before idle ones, and among equals the tab that was used last. */
function claim() {
  if (!visible.value || interest.value === "none") return 0;
  return interest.value === "running" ? 2 * lastUsed : lastUsed;
}

/**
 * @typedef {object} Listener
 * @property {() => void} resync called when changes may have been missed, and none will be from now on
 * @property {(changes: Frame[]) => void} change
 */

/** The hub answers every presence. After so many without an answer, the browser has ended its worker. */
const maxUnanswered = 8;

/**
 * Joins the hub for the life of the page.
 * @param {Listener} listener
 */
export function join(listener) {
  /** @type {MessagePort | undefined} */
  let port;
  let unanswered = 0;

  /** @param {boolean} shared false for a hub of this tab's own */
  function connect(shared) {
    leave();
    port?.close();
    port = shared ? sharedHub(() => connect(false)) : ownHub();
    port.onmessage = ({ data }) => {
      unanswered = 0;
      receive(data, listener);
    };
    slot.value = false;
    unanswered = 0;
    announce();
  }

  function announce() {
    if (signedOut.value) return;
    if (unanswered++ === maxUnanswered) connect("SharedWorker" in window);
    else port?.postMessage(/** @satisfies {Presence} */ ({ claim: claim() }));
  }

  function leave() {
    port?.postMessage(/** @satisfies {Presence} */ ({ claim: 0, leaving: true }));
  }

  connect("SharedWorker" in window);
  visible.onChange(announce);
  interest.onChange(announce);
  setInterval(announce, 2000);
  addEventListener("pageshow", announce);
  addEventListener("pagehide", leave);
  addEventListener("focus", () => {
    lastUsed = Date.now();
    announce();
  });
}

/** @param {() => void} failed called if the worker cannot be loaded, as when the server has just gone */
function sharedHub(failed) {
  // Each caller has their own, since a stream that is open keeps the rights that it was opened with.
  const worker = new SharedWorker(new URL("worker.js", import.meta.url), { type: "module", name: identityOf(caller) });
  worker.onerror = failed;
  return worker.port;
}

function ownHub() {
  const { port1, port2 } = new MessageChannel();
  admit(port2);
  return port1;
}

/**
 * @param {News} news
 * @param {Listener} listener
 */
function receive(news, listener) {
  if ("slot" in news) slot.value = news.slot;
  else if ("changes" in news) listener.change(news.changes);
  else {
    link.value = news.link;
    if (news.link === "online") listener.resync();
    if (news.link === "signed-out") signedOut.value = true;
  }
}
