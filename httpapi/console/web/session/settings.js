// The fields for what a session asks of its agent. There is one for each setting that the agent takes from this caller.

import { h } from "../lib/dom.js";
import { draft } from "../lib/drafts.js";
import { field } from "../lib/widgets.js";
import { fold } from "./blocks.js";

/** @import { Offer, Settings } from "./types.js" */

/** @typedef {{ name: string, label: string, rare?: boolean, input?: Partial<HTMLInputElement> }} Kind */

/** @type {Kind[]} in the order of the form. A client's tools have no field, since only that client can run them. */
const kinds = [
  { name: "model", label: "Model" },
  { name: "mode", label: "Mode" },
  { name: "dir", label: "Folder" },
  { name: "base", label: "Branch to start from" },
  { name: "instructions", label: "Instructions", rare: true },
  { name: "reasoning_effort", label: "Reasoning effort", rare: true },
  { name: "temperature", label: "Temperature", rare: true, input: { type: "number", min: "0", max: "2", step: "any" } },
  { name: "max_tokens", label: "Most tokens in an answer", rare: true, input: { type: "number", min: "1" } },
];

/** @param {Offer[]} offers */
export function hasSettings(offers) {
  return kinds.some(({ name }) => offers.some((offer) => offer.name === name));
}

export class SettingsForm {
  #fields;
  #current;

  /**
   * @param {string} drafts starts the names of the fields' drafts
   * @param {Offer[]} offers
   * @param {Settings} [current] what the session has now
   */
  constructor(drafts, offers, current = {}) {
    this.#current = current;
    this.#fields = kinds.flatMap((kind) => {
      const offer = offers.find(({ name }) => name === kind.name);
      if (!offer) return [];
      const control = draft(`${drafts}.${kind.name}`, controlOf(kind, offer.choices, String(current[kind.name] ?? "")));
      return { ...kind, control, element: field(kind.label, control) };
    });
  }

  /** All the fields. */
  whole() {
    return h("div", "settings", ...this.#fields.map(({ element }) => element));
  }

  /** The common fields, and the rest folded away unless one of them is filled in. */
  brief() {
    const [common, rare] = [undefined, true].map((wanted) => this.#fields.filter((each) => each.rare === wanted));
    const grid = (/** @type {typeof common} */ fields) => h("div", "settings", ...fields.map(({ element }) => element));
    const more = fold("More settings", grid(rare));
    more.open = rare.some(({ control }) => control.value);
    return [common.length > 0 && grid(common), rare.length > 0 && more];
  }

  /**
   * What differs from the current settings. Null removes one.
   * @returns {Settings}
   */
  changes() {
    const changed = this.#fields.filter(({ name, control }) => control.value.trim() !== String(this.#current[name] ?? "").trim());
    return Object.fromEntries(changed.map(({ name, control: { type, value } }) => [name, !value.trim() ? null : type === "number" ? Number(value) : value.trim()]));
  }
}

/**
 * @param {Kind} kind
 * @param {string[] | undefined} choices
 * @param {string} value
 */
function controlOf({ name, input }, choices, value) {
  if (name === "instructions") return h("textarea", { name, value, rows: 3, dir: "auto", placeholder: "Added to the agent's own" });
  if (!choices?.length) return h("input", { ...input, name, value, placeholder: "Default", spellcheck: false, autocapitalize: "off" });
  const options = [...new Set(["", ...choices, value])].map((choice) => h("option", { value: choice, selected: choice === value }, choice || "Default"));
  return h("select", { name }, ...options);
}
