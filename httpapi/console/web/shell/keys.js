import { drawerOpen } from "./page.js";

/** @param {number} step */
function neighbour(step) {
  const links = [...document.querySelectorAll(".sessions a")];
  const next = links[links.findIndex((link) => link.ariaCurrent) + step];
  if (next instanceof HTMLAnchorElement) next.click();
}

/** @type {Record<string, () => unknown>} by the key that goes with Alt */
const shortcuts = {
  KeyN: () => (location.hash = "#/"),
  KeyI: () => (location.hash = "#/inbox"),
  ArrowDown: () => neighbour(1),
  ArrowUp: () => neighbour(-1),
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.key === "Escape") drawerOpen.value = false;
  // On a Mac, Option with N or I starts an accent.
  const typesAccent = event.key === "Dead" && event.target instanceof HTMLElement && event.target.matches("input, textarea");
  const shortcut = event.altKey && !event.ctrlKey && !event.metaKey && !typesAccent && shortcuts[event.code];
  if (!shortcut) return;
  event.preventDefault();
  shortcut();
}
