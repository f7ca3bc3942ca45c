// Fields whose content outlasts leaving the page and a reload. Every field that a user writes in is one.

import { randomID } from "./format.js";
import { keep, kept, keptNames } from "./store.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/** @type {Map<string, WeakRef<Field>>} the latest field of each name, which may have been drawn since a request began */
const fields = new Map();

/**
 * Fills a field with its draft, and keeps what is entered in it.
 * @template {Field} F
 * @param {string} name such as `relay.${id}.note`
 * @param {F} field
 */
export function draft(name, field) {
  const property = field.type === "checkbox" ? "checked" : "value";
  const initial = Reflect.get(field, property);
  const saved = kept(name);
  const offered = !(field instanceof HTMLSelectElement) || [...field.options].some(({ value }) => value === saved);
  if (saved !== undefined && offered) Reflect.set(field, property, saved);
  field.dataset.draft = name;
  fields.set(name, new WeakRef(field));
  field.addEventListener("input", () => keep(name, Reflect.get(field, property) === initial ? undefined : Reflect.get(field, property)));
  return field;
}

/**
 * Changes a field's text as if it had been typed.
 * @param {Field} field
 * @param {string} text
 */
export function setDraft(field, text) {
  field.value = text;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * Sends a {@link draft}'s text, and takes it out of the field once that has worked. What was typed or corrected meanwhile stays.
 * @template T
 * @param {Field} field
 * @param {(text: string, key: string) => Promise<T>} send gets the key of {@link sendOnce}
 */
export async function sendDraft(field, send) {
  const { value: text, dataset: { draft: name = "" } } = field;
  const reply = await sendOnce(name, text, (key) => send(text, key));
  const latest = fields.get(name)?.deref() ?? field;
  if (latest.value.startsWith(text)) setDraft(latest, latest.value.slice(text.length).trimStart());
  return reply;
}

/**
 * Gives a request an idempotency key that stays the same, also through a reload, until the request succeeds or its content changes.
 * @template T
 * @param {string} name
 * @param {unknown} content
 * @param {(key: string) => Promise<T>} send
 */
export async function sendOnce(name, content, send) {
  const json = JSON.stringify(content);
  const last = kept(`${name}.key`);
  const key = last?.json === json ? last.key : randomID();
  keep(`${name}.key`, { json, key });
  const reply = await send(key);
  keep(`${name}.key`, undefined);
  return reply;
}

/** @param {string} prefix of the names of drafts that have done their work */
export function discardDrafts(prefix) {
  for (const name of keptNames(prefix)) keep(name, undefined);
}
