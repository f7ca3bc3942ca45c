import { fill } from "../lib/dom.js";
import { button, emptyState, messageOf } from "../lib/widgets.js";
import { conversationPage } from "../session/conversation.js";
import { inboxPage } from "../session/inbox.js";
import { startPage } from "../session/start.js";
import { drawerOpen, heading, page } from "./page.js";

/**
 * Pages by address. A page's signal aborts when it is left. The relay's pages are loaded on first use.
 * @type {[RegExp, (signal: AbortSignal, id: string) => Promise<HTMLElement>][]}
 */
const routes = [
  [/^#?\/?$/, startPage],
  [/^#\/inbox$/, inboxPage],
  [/^#\/sessions\/([\w-]+)$/, conversationPage],
  [/^#\/relays$/, async (signal) => (await import("../relay/list.js")).relaysPage(signal)],
  [/^#\/relays\/new$/, async (signal) => (await import("../relay/create.js")).newRelayPage(signal)],
  [/^#\/relays\/([\w-]+)$/, async (signal, id) => (await import("../relay/relay.js")).relayPage(signal, id)],
];

/** @param {AbortSignal} signal */
async function build(signal) {
  for (const [pattern, make] of routes) {
    const match = pattern.exec(location.hash.toLowerCase());
    if (match) return make(signal, match[1]);
  }
  return page("Not found", [], emptyState("alert", "No such page", "Choose a session, or start a new one."));
}

/**
 * Shows the page that the address names, now and whenever that changes.
 * @param {HTMLElement} main
 */
export function route(main) {
  let current = new AbortController();
  async function show() {
    current.abort();
    const { signal } = (current = new AbortController());
    drawerOpen.value = false;
    main.inert = true; // The old page stays until the new one is ready, but takes no more input.
    const next = await build(signal).catch((error) =>
      page("Error", [], emptyState("alert", "This page could not be opened", messageOf(error), button("Try again", () => location.reload()))));
    if (signal.aborted) return;
    main.inert = false;
    fill(main, next);
    heading.value = next.querySelector("h1")?.textContent ?? "";
    /** @type {HTMLElement} */ (next.querySelector("[autofocus]") ?? main).focus();
  }
  addEventListener("hashchange", show);
  show();
}
