// The list of sessions and their open gates, kept current from the stream of changes.

import { Cell, coalesce } from "../lib/async.js";
import { h } from "../lib/dom.js";
import { complain } from "../lib/widgets.js";
import { firstWords } from "../lib/words.js";
import { get, insist, isRefusal, serverNow } from "../net/api.js";

/** @import { Frame } from "../net/stream.js" */
/** @import { Entry, OpenGate, Row, Settings } from "./types.js" */

/** @typedef {Row | { session_id: string, deleted: true }} Change */

const pageSize = 100;

/** The latest active sessions, once they are known, and whether there are more. */
export const sessions = new Cell(/** @type {{ rows: Row[], more: boolean } | undefined} */ (undefined));

/** The open gates of all sessions, oldest first, once they are known. */
export const gates = new Cell(/** @type {OpenGate[] | undefined} */ (undefined));

let wanted = pageSize;

/** @type {Change[] | undefined} what has changed while the list is being read */
let meanwhile;

/** @type {Set<{ id: string, row: Cell<Row | null> }>} sessions on show, which are listed however old they are */
const tracked = new Set();

/** Sessions that had a gate when they last changed, though it may not be in {@link gates} yet. */
const gated = new Set();

/** @type {Set<(next: Change, before?: Row) => void>} */
const listeners = new Set();

/**
 * Calls back with each change to any session, and its row before that if the list had one, until the signal aborts.
 * @param {(next: Change, before?: Row) => void} callback
 * @param {AbortSignal} [signal]
 */
export function onChanges(callback, signal) {
  listeners.add(callback);
  signal?.addEventListener("abort", () => listeners.delete(callback));
}

/**
 * Changes a session's title, settings or place in the archive.
 * @param {string} id
 * @param {{ title?: string, archived?: boolean, settings?: Settings }} body
 */
export async function describe(id, body) {
  merge([await insist("PATCH", `v1/sessions/${id}`, { body })]);
}

export const refreshGates = coalesce(async () => {
  await get("v1/gates").then((reply) => setGates(reply.gates), complain);
});

let nextTimeout = 0;

/**
 * A gate of a session that is only stored stays listed after its timeout, until a restore denies it. No answer can win any more.
 * @param {OpenGate[]} listed
 */
function setGates(listed) {
  const open = listed.filter((gate) => timeLeft(gate) > 0);
  gates.value = open;
  clearTimeout(nextTimeout);
  const soonest = open.reduce((least, gate) => Math.min(least, timeLeft(gate)), 3600_000);
  nextTimeout = setTimeout(() => setGates(open), soonest);
}

/**
 * Milliseconds until a gate times out.
 * @param {OpenGate} open
 */
export function timeLeft({ opened_at, gate }) {
  return Date.parse(opened_at) + (gate.response_policy?.timeout ?? Infinity) / 1e6 - serverNow();
}

/** Reads everything again. */
export const resync = coalesce(async () => {
  refreshGates();
  meanwhile = [];
  try {
    sessions.value = await readList();
    for (const { id, row } of tracked) row.value = await readRow(id);
  } catch (error) {
    complain(error);
  }
  const missed = meanwhile;
  meanwhile = undefined;
  merge(missed);
});

async function readList() {
  /** @type {Map<string, Row>} a session that moves between two pages can be on both */
  const rows = new Map();
  let more = true;
  for (let skip = 0; more && skip < wanted; skip += pageSize) {
    /** @type {{ sessions: Row[], done: boolean }} */
    const page = await get(`v1/overview?skip=${skip}&limit=${pageSize}`);
    for (const row of page.sessions) rows.set(row.session_id, row);
    more = !page.done;
  }
  return { rows: [...rows.values()], more };
}

/**
 * @param {string} id
 * @returns {Promise<Row | null>}
 */
async function readRow(id) {
  try {
    return await get(`v1/sessions/${encodeURIComponent(id)}/overview`);
  } catch (error) {
    if (isRefusal(error, "session_not_found") || isRefusal(error, "invalid_parameter")) return null;
    throw error;
  }
}

export function showMore() {
  wanted += pageSize;
  return resync();
}

/** @param {Frame[]} frames of the stream of changes */
export function change(frames) {
  merge(frames.map(({ event, data }) => (event === "deleted" ? { ...JSON.parse(data), deleted: true } : JSON.parse(data))));
}

/** @param {Change[]} changes */
function merge(changes) {
  meanwhile?.push(...changes);
  const rows = new Map(sessions.value?.rows.map((row) => [row.session_id, row]));
  const open = new Set([...tracked].map(({ id }) => id));
  for (const { id, row } of tracked) if (row.value && !rows.has(id)) rows.set(id, row.value);
  for (const next of changes) {
    const id = next.session_id;
    const row = later(rows.get(id), next);
    for (const listener of listeners) listener(row ?? next, rows.get(id));
    if (row && !row.archived) rows.set(id, row);
    else rows.delete(id);
    for (const shown of tracked) if (shown.id === id) shown.row.value = later(shown.row.value, next);
    const hadGate = gated.delete(id) || (gates.value?.some((gate) => gate.session_id === id) ?? true);
    if (row?.open_gates) gated.add(id);
    if (row?.open_gates || hadGate) refreshGates();
  }
  if (!sessions.value) return;
  const sorted = [...rows.values()].sort((a, b) => Date.parse(b.last_active_at) - Date.parse(a.last_active_at));
  sessions.value = { rows: sorted.filter((row, i) => i < wanted || open.has(row.session_id)), more: sessions.value.more || sorted.length > wanted };
}

/**
 * A reply and the stream can overtake each other, so rows are ordered by their place in the journal.
 * @param {Row | null | undefined} known
 * @param {Change} next
 */
function later(known, next) {
  if ("deleted" in next) return null;
  if (known && known.last_journal_seq > next.last_journal_seq) return known;
  // A session keeps its place while it runs, or several that run would change places under the pointer.
  return known?.state === "running" && next.state === "running" ? { ...next, last_active_at: known.last_active_at } : next;
}

/**
 * A session's row, kept current until the signal aborts. It is null if there is no such session.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function track(id, signal) {
  const shown = { id, row: new Cell(/** @type {Row | null} */ (null)) };
  tracked.add(shown);
  signal.addEventListener("abort", () => tracked.delete(shown));
  const row = await readRow(id);
  shown.row.value = row && later(shown.row.value, row);
  if (row && !sessions.value?.rows.some(({ session_id }) => session_id === id)) merge([]);
  return shown.row;
}

/** @type {Map<string, string>} the first words of sessions whose title has none, such as the line that opens a code block */
const openings = new Map();

/** @param {{ session_id: string, title?: string }} session */
export function titleOf({ session_id, title = "" }) {
  const words = firstWords(title);
  if (title && !words && !openings.has(session_id)) readOpening(session_id);
  return words || openings.get(session_id) || "Untitled session";
}

/** @param {string} id */
async function readOpening(id) {
  openings.set(id, "");
  /** @type {Entry[]} */
  const entries = await get(`v1/sessions/${id}/journal?limit=8`).then(({ events }) => events, () => []);
  const blocks = entries.flatMap(({ event }) => (event.type === "TurnStarted" && event.message?.blocks) || []);
  openings.set(id, firstWords(blocks.find((block) => block.type === "text")?.Text ?? ""));
  for (const { row } of tracked) row.value &&= { ...row.value };
  merge([]);
}

/** @type {Record<Row["state"], string>} */
export const stateNames = { idle: "Idle", running: "Working", waiting_on_gate: "Needs you", failed: "Failed", interrupted: "Stopped" };

/** @param {Row} row */
export function stateView({ state, waiting_for_process }) {
  return waiting_for_process ? h("span", "state idle", "Waits for a process") : h("span", `state ${state}`, stateNames[state]);
}

/**
 * A path from the folder that a session works in, if it is under that. Any other stays whole.
 * @param {string} id
 * @param {string} path
 */
export function inFolder(id, path) {
  const dir = ([...tracked].find((shown) => shown.id === id)?.row.value ?? sessions.value?.rows.find((row) => row.session_id === id))?.dir;
  return dir && path.startsWith(`${dir}/`) ? path.slice(dir.length + 1) : path;
}

/** @param {Row} row */
export function isBusy({ state }) {
  return state === "running" || state === "waiting_on_gate";
}
