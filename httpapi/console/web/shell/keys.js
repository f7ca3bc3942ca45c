import { sessions, showMore } from "../session/sessions.js";
import { drawerOpen } from "./page.js";

/**
 * Opens the next or the previous session in the list, which grows if it has to.
 * @param {number} step
 */
async function neighbour(step) {
  function find() {
    const ids = sessions.value?.rows.map((row) => row.session_id) ?? [];
    return ids[ids.findIndex((id) => location.hash.startsWith(`#/sessions/${id}`)) + step];
  }
  if (!find() && step > 0 && sessions.value?.more) await showMore();
  if (find()) location.hash = `#/sessions/${find()}`;
}

/**
 * Keeps Tab within the open drawer.
 * @param {KeyboardEvent} event
 */
function circle(event) {
  const stops = [...document.querySelectorAll(".sidebar :is(a, button, input, select)")].filter((stop) => stop.checkVisibility());
  const [from, to] = event.shiftKey ? [stops[0], stops.at(-1)] : [stops.at(-1), stops[0]];
  if (document.activeElement !== from || !(to instanceof HTMLElement)) return;
  event.preventDefault();
  to.focus();
}

/** @type {Record<string, () => unknown>} by the key that goes with Alt */
const shortcuts = {
  KeyN: () => (location.hash = "#/"),
  KeyK: () => (location.hash = "#/sessions"),
  KeyI: () => (location.hash = "#/inbox"),
  ArrowDown: () => neighbour(1),
  ArrowUp: () => neighbour(-1),
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.key === "Escape") drawerOpen.value = false;
  if (event.key === "Tab" && drawerOpen.value) circle(event);
  // On a Mac, Option with N or I starts an accent.
  const typesAccent = event.key === "Dead" && event.target instanceof HTMLElement && event.target.matches("input, textarea");
  const shortcut = event.altKey && !event.ctrlKey && !event.metaKey && !typesAccent && shortcuts[event.code];
  if (!shortcut) return;
  event.preventDefault();
  shortcut();
}
