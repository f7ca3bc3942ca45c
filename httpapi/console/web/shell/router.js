import { fill } from "../lib/dom.js";
import { focusPage } from "../lib/focus.js";
import { randomID } from "../lib/format.js";
import { button, closeDialogs, emptyState, messageOf } from "../lib/widgets.js";
import { Refusal } from "../net/api.js";
import { conversationPage } from "../session/conversation.js";
import { inboxPage } from "../session/inbox.js";
import { startPage } from "../session/start.js";
import { drawerOpen, heading, page } from "./page.js";

/**
 * Pages by address. A page's signal aborts when it is left. The less used are loaded when they are first opened.
 * @type {[RegExp, (signal: AbortSignal, id: string) => Promise<HTMLElement>][]}
 */
const routes = [
  [/^#?\/?$/, startPage],
  [/^#\/inbox$/, inboxPage],
  [/^#\/sessions\/([\w-]+)$/, conversationPage],
  [/^#\/sessions$/, async (signal) => (await import("../overview/find.js")).findPage(signal)],
  [/^#\/activity$/, async (signal) => (await import("../overview/activity.js")).activityPage(signal)],
  [/^#\/usage$/, async (signal) => (await import("../overview/usage.js")).usagePage(signal)],
  [/^#\/relays$/, async (signal) => (await import("../relay/list.js")).relaysPage(signal)],
  [/^#\/relays\/new$/, async (signal) => (await import("../relay/create.js")).newRelayPage(signal)],
  [/^#\/relays\/([\w-]+)$/, async (signal, id) => (await import("../relay/relay.js")).relayPage(signal, id)],
];

/** @param {AbortSignal} signal */
async function build(signal) {
  for (const [pattern, make] of routes) {
    const match = pattern.exec(location.hash.split("?", 1)[0].toLowerCase());
    if (match) return make(signal, match[1]);
  }
  return page("Not found", [], emptyState("alert", "No such page", "Choose a session, or start a new one."));
}

/**
 * The page in place of one that could not be opened. It offers to try again only where that can help.
 * @param {unknown} error
 */
function failurePage(error) {
  const status = error instanceof Refusal ? error.status : 0;
  if (status === 403) return page("Not allowed", [], emptyState("alert", "You cannot open this page", "The token that you signed in with does not allow it."));
  if (status === 400 || status === 404) return page("Not found", [], emptyState("file", "No such page", "It was deleted, or the address is wrong."));
  return page("Error", [], emptyState("alert", "This page could not be opened", messageOf(error), button("Try again", () => location.reload())));
}

/**
 * Shows the page that the address names, now and whenever that changes. Back and Forward return to where a page was scrolled.
 * @param {HTMLElement} main
 */
export function route(main) {
  let current = new AbortController();
  /** @type {Map<string, number>} by entry in the browser's history */
  const scrolled = new Map();
  async function show() {
    current.abort();
    const { signal } = (current = new AbortController());
    drawerOpen.value = false;
    closeDialogs();
    if (!history.state) history.replaceState(randomID(), "");
    const entry = history.state;
    main.firstElementChild?.setAttribute("inert", ""); // The old page stays until the new one is ready, but takes no more input.
    const next = await build(signal).catch(failurePage);
    if (signal.aborted) return;
    fill(main, next);
    heading.value = next.querySelector("h1")?.textContent ?? "";
    const column = next.querySelector(".scroll:not(.follows)");
    if (column) column.scrollTop = scrolled.get(entry) ?? 0;
    signal.addEventListener("abort", () => scrolled.set(entry, column?.scrollTop ?? 0));
    focusPage();
  }
  addEventListener("hashchange", show);
  show();
}
