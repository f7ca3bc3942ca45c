// What one caller has written and the server does not have yet: drafts and unsent messages, with their files.
// Each value is a record of its own in IndexedDB, so one that does not fit costs no other. A tab keeps its own
// values, and takes up those of other tabs, which may have been closed, where it has none.

import { randomID } from "./format.js";
import { recall, remember } from "./memory.js";
import { complain } from "./widgets.js";

/** @typedef {{ name: string, tab: string, caller: string, at: number, value: unknown }} Saved */

const lifetime = 30 * 24 * 3600_000;

/** @type {string} */
export const thisTab = recall("tab") ?? randomID();
remember("tab", thisTab);

/** @type {Map<string, Saved>} */
const records = new Map();
/** @type {IDBDatabase | undefined} none if the browser forbids it, and values then last as long as the page */
let database;
let owner = "";
let warned = false;

/**
 * Reads a caller's values, and deletes those of anyone else.
 * @param {string} caller
 */
export async function openStore(caller) {
  owner = caller;
  try {
    // Servers behind one proxy share an origin.
    const opening = indexedDB.open(`turnlog ${location.pathname}`);
    opening.onupgradeneeded = () => opening.result.createObjectStore("written", { keyPath: ["name", "tab"] });
    database = await resultOf(opening);
    const table = database.transaction("written", "readwrite").objectStore("written");
    /** @type {Saved[]} */
    const all = await resultOf(table.getAll());
    for (const saved of all.sort((a, b) => a.at - b.at)) {
      if (saved.caller !== caller || Date.now() - saved.at > lifetime) table.delete([saved.name, saved.tab]);
      else if (records.get(saved.name)?.tab !== thisTab) records.set(saved.name, saved);
    }
  } catch {
    database = undefined;
  }
}

/** Deletes everything, for every tab. */
export async function clearStore() {
  records.clear();
  await write((table) => table.clear());
  database = undefined;
}

/**
 * @param {string} name
 * @returns {any}
 */
export function kept(name) {
  return records.get(name)?.value;
}

/** @param {string} prefix */
export function keptNames(prefix) {
  return [...records.keys()].filter((name) => name.startsWith(prefix));
}

/**
 * @param {string} name
 * @param {unknown} value undefined to delete it; it may hold files
 */
export function keep(name, value) {
  const old = records.get(name);
  const saved = { name, tab: thisTab, caller: owner, at: Date.now(), value };
  if (value !== undefined) records.set(name, saved);
  else if (!records.delete(name)) return;
  write((table) => {
    if (old) table.delete([name, old.tab]);
    if (value !== undefined) table.put(saved);
  });
}

/** @param {(table: IDBObjectStore) => void} change takes effect whole or not at all */
async function write(change) {
  try {
    const transaction = database?.transaction("written", "readwrite");
    if (!transaction) return;
    change(transaction.objectStore("written"));
    transaction.commit(); // Now, since the page may be about to go.
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
  } catch {
    if (!warned) complain("The browser could not save what you wrote. Keep this page open until it is sent.");
    warned = true;
  }
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
