// This tab's side of the hub.

import { Cell } from "../lib/async.js";
import { signedOut } from "./api.js";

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

/** Without shared workers, each tab has a hub of its own. */
async function hubPort() {
  if (globalThis.SharedWorker) return new SharedWorker(new URL("worker.js", import.meta.url), { type: "module" }).port;
  const { port1, port2 } = new MessageChannel();
  (await import("./hub.js")).admit(port2);
  return port1;
}

/**
 * Joins the hub for the life of the page.
 * @param {object} listener
 * @param {() => void} listener.resync called when changes may have been missed, and none will be from now on
 * @param {(changes: Frame[]) => void} listener.change
 */
export async function join({ resync, change }) {
  const port = await hubPort();
  port.onmessage = (/** @type {MessageEvent<News>} */ { data }) => {
    if ("slot" in data) slot.value = data.slot;
    else if ("changes" in data) change(data.changes);
    else {
      link.value = data.link;
      if (data.link === "online") resync();
      if (data.link === "signed-out") signedOut.value = true;
    }
  };

  const say = (/** @type {Presence} */ presence) => port.postMessage(presence);
  const announce = () => say({ claim: claim(), leaving: signedOut.value });
  visible.watch(announce);
  interest.watch(announce);
  setInterval(() => signedOut.value || announce(), 2000);
  addEventListener("pageshow", announce);
  addEventListener("pagehide", () => say({ claim: 0, leaving: true }));
  addEventListener("focus", () => {
    lastUsed = Date.now();
    announce();
  });
}
