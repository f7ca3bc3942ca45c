// The one way to act on an item, such as a gate, a waiting message or a decision. An item has an id,
// and is acted on once, whichever page shows it and however often that is drawn.

import { sleep } from "./async.js";
import { h, list } from "./dom.js";
import { randomID } from "./format.js";
import { steady } from "./steady.js";
import { button } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/** How long an item that was settled elsewhere stays to say so, in milliseconds. */
const farewell = 4000;

/** @type {Map<string, string>} by item: the answer that is on its way, or what became of the item */
const fates = new Map();

/** @type {Map<string, WeakRef<HTMLElement>>} by item: its latest {@link choices} */
const views = new Map();

/**
 * A button for what cannot be taken back. It is {@link steady}.
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [look]
 */
export function actButton(label, action, look) {
  return steady(button(label, action, look));
}

/**
 * An item's controls. Once it has a fate, that is shown in their place, and nothing moves.
 * @param {string} id of the item
 * @param {...Child} controls
 */
export function choices(id, ...controls) {
  const view = h("div", { className: "choices", tabIndex: -1 }, h("div", "actions", ...controls), h("p", { className: "fate", role: "status", tabIndex: -1 }));
  views.set(id, new WeakRef(view));
  setFate(id, fates.get(id));
  return view;
}

/**
 * Settles an item, unless an answer to it is on its way. If that fails, its choices are offered again.
 * @param {string} id of the item
 * @param {string} doing is shown until the item has gone, such as "Approving…"
 * @param {(key: string) => Promise<unknown>} perform gets an idempotency key
 */
export async function act(id, doing, perform) {
  if (fates.has(id)) return;
  setFate(id, doing);
  try {
    await perform(randomID());
  } catch (error) {
    setFate(id, undefined);
    throw error;
  }
}

/**
 * @param {string} id
 * @param {string | undefined} words
 */
function setFate(id, words) {
  if (words) fates.set(id, words);
  else fates.delete(id);
  const view = views.get(id)?.deref();
  const fate = view?.lastElementChild;
  if (!view || !(fate instanceof HTMLElement)) return;
  const focused = view.contains(document.activeElement);
  fate.textContent = words ?? "";
  view.classList.toggle("decided", Boolean(words));
  if (focused) fate.focus({ preventScroll: true });
}

/**
 * Like {@link list}, for items that have {@link choices}. One that is settled elsewhere stays a while, and says how.
 * @template T
 * @param {Element} container
 * @param {(item: T) => Element} draw
 * @param {(item: T) => string} idOf
 * @param {(item: T) => string | Promise<string>} explain what became of an item that has gone
 */
export function itemList(container, draw, idOf, explain) {
  const show = list(container, draw, idOf);
  /** @type {T[]} */
  let shown = [];
  /** @type {Set<string>} */
  const leaving = new Set();

  /** @param {T} item */
  async function seeOff(item) {
    const id = idOf(item);
    leaving.add(id);
    setFate(id, "No longer open");
    const words = await explain(item);
    if (leaving.has(id)) setFate(id, words);
    await sleep(farewell);
    if (!leaving.delete(id)) return;
    show((shown = shown.filter((other) => idOf(other) !== id)));
    fates.delete(id);
    views.delete(id);
  }

  return (/** @type {readonly T[]} */ items) => {
    const next = [...items];
    const open = new Set(items.map(idOf));
    shown.forEach((item, place) => {
      const id = idOf(item);
      if (open.has(id)) return void (leaving.delete(id) && setFate(id, undefined));
      if (!fates.has(id)) seeOff(item);
      if (leaving.has(id)) next.splice(place, 0, item);
    });
    show((shown = next));
  };
}
