// Desktop notifications, for a user who has turned them on and is looking elsewhere.

import { literal } from "../lib/format.js";
import { recall, remember } from "../lib/memory.js";
import { iconButton } from "../lib/widgets.js";
import { gates, onChanges, titleOf } from "../session/sessions.js";

/** Browsers offer notifications only over TLS and on loopback, and those on Android only to an installed application. */
const offered = "Notification" in window && isSecureContext && !/Android/.test(navigator.userAgent);

function isOn() {
  return offered && Notification.permission === "granted" && recall("notify", "localStorage") === true;
}

export function notifySwitch() {
  if (!offered) return null;
  const element = iconButton("bell", "Notify me when something needs me", async () => {
    const wanted = !isOn();
    if (wanted && (await Notification.requestPermission()) !== "granted") {
      throw new Error("The browser blocks notifications from this page. Allow them in its settings for the site.");
    }
    remember("notify", wanted, "localStorage");
    show();
  });
  const show = () => (element.ariaPressed = String(isOn()));
  addEventListener("storage", show);
  show();
  return element;
}

/**
 * @param {string} tag names the occasion, so that several tabs show one notification
 * @param {string} title
 * @param {string} body
 * @param {string} hash the page that a click on it opens
 */
export function notify(tag, title, body, hash) {
  if (!isOn() || document.hasFocus()) return undefined;
  const notification = new Notification(title, { tag, body: literal(body.slice(0, 200)) });
  notification.onclick = () => {
    focus();
    location.hash = hash;
    notification.close();
  };
  return notification;
}

/** Tells of each gate that opens, until it is settled, and of each turn that fails. */
export function notifyOfSessions() {
  /** @type {Map<string, Notification | undefined> | undefined} by gate; what waited when the page was opened is no news */
  let told;
  gates.watch((all) => {
    if (!all) return;
    const before = told;
    told = new Map(all.map((open) => {
      const { id, command, prompt } = open.gate;
      if (!before || before.has(id)) return [id, before?.get(id)];
      return [id, notify(id, `${titleOf(open)} needs you`, command ?? prompt.body, `#/sessions/${open.session_id}`)];
    }));
    for (const [id, notification] of before ?? []) if (!told.has(id)) notification?.close();
  });
  onChanges((row, before) => {
    if ("deleted" in row || row.state !== "failed" || !row.live || before?.state === "failed") return;
    notify(`${row.session_id}.failed`, `${titleOf(row)} failed`, `The turn of ${row.agent} ended with an error.`, `#/sessions/${row.session_id}`);
  });
}
