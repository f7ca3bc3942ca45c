// All sessions, by filters and, where the server has an index, by the words in them.

import { sleep } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { clock, plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { hasKeyboard } from "../lib/keyboard.js";
import { button, messageOf } from "../lib/widgets.js";
import { get } from "../net/api.js";
import { caller } from "../net/caller.js";
import { readAgents } from "../session/agents.js";
import { stateNames, stateView, titleOf } from "../session/sessions.js";
import { addressQuery, page, setAddressQuery } from "../shell/page.js";

/** @import { Row } from "../session/types.js" */

/**
 * The places of its matches count code points.
 * @typedef {{ session_id: string, title?: string, journal_seq: number, in: "title" | "message", snippet: string, matches: { start: number, end: number }[] }} Hit
 */

/** @typedef {{ items: HTMLElement[], summary: string, cursor?: string }} Found */

const pageSize = 50;
/** How long typing must rest before a search, in milliseconds. */
const rest = 200;

/** @param {AbortSignal} signal */
export async function findPage(signal) {
  const form = filterForm(addressQuery(), (await readAgents(signal)).map(({ name }) => name));
  const summary = h("p", { className: "footnote", role: "status" });
  const results = h("ul", "results");
  let round = new AbortController();
  /** @type {string | undefined} */
  let cursor;
  const more = button("Show more", () => show(round.signal, cursor), "quiet");

  /**
   * @param {AbortSignal} outdated
   * @param {string} [after] a cursor, to add to what is shown
   */
  async function show(outdated, after) {
    const until = AbortSignal.any([signal, outdated]);
    if (until.aborted) return;
    const query = queryOf(form);
    setAddressQuery(query);
    /** @type {Found} */
    const found = await (query.has("q") ? search(query, until) : browse(query, after, until)).catch((error) => ({ items: [], summary: messageOf(error) }));
    if (until.aborted) return;
    if (!after) fill(results);
    results.append(...found.items);
    if (after) found.items[0]?.querySelector("a")?.focus();
    fill(summary, found.summary || (!results.hasChildNodes() && !found.cursor && "No session matches."));
    more.hidden = !(cursor = found.cursor);
  }

  /** @param {number} delay */
  async function restart(delay) {
    round.abort();
    const { signal: outdated } = (round = new AbortController());
    await sleep(delay, outdated);
    await show(outdated);
  }
  form.oninput = ({ target }) => restart(target instanceof HTMLSelectElement ? 0 : rest);
  form.onsubmit = (event) => {
    event.preventDefault();
    restart(0);
  };
  await restart(0);
  const column = h("div", { className: "column find", onkeydown: stepThrough }, form, summary, results, more);
  return page(caller.search ? "Search" : "All sessions", [], h("div", "scroll", column));
}

/**
 * The arrow keys go from the search box through the results.
 * @param {KeyboardEvent} event
 */
function stepThrough(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".find :is([name=q], .results a)"))];
  const at = stops.findIndex((stop) => stop === event.target);
  if (!step || at < 0 || event.altKey || event.isComposing) return;
  event.preventDefault();
  stops[at + step]?.focus();
}

/**
 * @param {URLSearchParams} query
 * @param {string[]} agents
 */
function filterForm(query, agents) {
  /**
   * @param {string} name
   * @param {string} ariaLabel
   * @param {string[][]} options values with their labels
   */
  const select = (name, ariaLabel, options) =>
    h("select", { name, ariaLabel }, ...options.map(([value, label]) => h("option", { value, selected: value === query.get(name) }, label)));
  /**
   * @param {string} name
   * @param {string} label
   */
  const box = (name, label) => h("input", { name, type: "search", ariaLabel: label, placeholder: label, value: query.get(name) ?? "", dir: "auto", autocomplete: "off" });

  // The address may name an agent that is no longer configured.
  const names = [...new Set([...agents, query.get("agent") ?? ""])].filter(Boolean);
  return h("form", { role: "search" },
    caller.search && h("div", "search-box", icon("search"), Object.assign(box("q", "Search titles, messages and tool calls"), { autofocus: hasKeyboard })),
    h("div", "filters",
      select("state", "State", [["", "Any state"], ...Object.entries(stateNames)]),
      select("agent", "Agent", [["", "Any agent"], ...names.map((name) => [name, name])]),
      select("archived", "Archive", [["", "Not archived"], ["true", "Archived"], ["all", "Archived or not"]]),
      !caller.owner && box("owner", "Owner")),
    h("button", { hidden: true }));
}

/** @param {HTMLFormElement} form */
function queryOf(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value.trim()));
}

/**
 * @param {URLSearchParams} filters
 * @param {string | undefined} cursor
 * @param {AbortSignal} signal
 * @returns {Promise<Found>}
 */
async function browse(filters, cursor, signal) {
  if (cursor) filters.set("cursor", cursor);
  /** @type {{ sessions: Row[], done: boolean, next_cursor: string }} */
  const reply = await get(`v1/overview?limit=${pageSize}&${filters}`, signal);
  return { items: reply.sessions.map(rowView), summary: "", cursor: reply.done ? undefined : reply.next_cursor };
}

/**
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @returns {Promise<Found>}
 */
async function search(query, signal) {
  /** @type {{ hits: Hit[], complete: boolean }} */
  const { hits, complete } = await get(`v1/search?limit=${pageSize}&${query}`, signal);
  const count = hits.length === 0 ? "Nothing found. Only whole words match." : hits.length < pageSize ? `${plural(hits.length, "result")}.` : `The best ${pageSize} results.`;
  return { items: hits.map(hitView), summary: complete ? count : `${count} The index is still being built, so some may be missing.` };
}

/** @param {Row} row */
function rowView(row) {
  return h("li", {}, h("a", { href: `#/sessions/${row.session_id}` }, h("b", { dir: "auto" }, titleOf(row)), clock(row.last_active_at),
    h("span", "detail", stateView(row), h("span", "tag", row.agent), row.owner && h("bdi", {}, row.owner), row.archived && h("span", "tag", "Archived"))));
}

/** @param {Hit} hit */
function hitView(hit) {
  const letters = Array.from(hit.snippet);
  const part = (/** @type {number} */ start, end = letters.length) => letters.slice(start, end).join("");
  const marked = [
    ...hit.matches.flatMap(({ start, end }, i) => [part(hit.matches[i - 1]?.end ?? 0, start), h("mark", {}, part(start, end))]),
    part(hit.matches.at(-1)?.end ?? 0),
  ];
  if (hit.in === "title") return h("li", {}, h("a", { href: `#/sessions/${hit.session_id}` }, h("b", { dir: "auto" }, ...marked)));
  const words = new Set(hit.matches.map(({ start, end }) => part(start, end)));
  const place = new URLSearchParams([["at", String(hit.journal_seq)], ...[...words].map((word) => ["mark", word])]);
  return h("li", {}, h("a", { href: `#/sessions/${hit.session_id}?${place}` },
    h("b", { dir: "auto" }, titleOf(hit)), h("span", { className: "snippet", dir: "auto" }, ...marked)));
}
