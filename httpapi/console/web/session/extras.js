// A remote agent's sources, files and data, which a step keeps as extras in the remote's own protocol.
// Their shapes are the remote's to choose, so nothing here relies on them, and nothing is fetched.

import { h } from "../lib/dom.js";
import { literal, readable } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { box, fold } from "./blocks.js";

/** @import { Extra } from "./types.js" */

/** @typedef {{ number: number, turn: string, element: HTMLElement }} Place a stored step, and where its extras go */

export class Extras {
  /** @type {Map<string, { number: number, element: HTMLElement }>} the newest version of each value that has an id */
  #newest = new Map();
  /** @type {(Place & { extra: Extra })[]} the pieces of large extras that are not yet whole */
  #pieces = [];

  /**
   * Draws a step's extras. Steps may come in any order. The element is empty until there is something to show.
   * @param {Extra[]} extras
   * @param {number} number of the step's event
   * @param {string} turn
   */
  draw(extras, number, turn) {
    const place = { number, turn, element: h("div", "extras") };
    for (const extra of extras) {
      if (extra.parts) this.#join({ ...place, extra });
      else this.#add(extra, place);
    }
    return place.element;
  }

  /**
   * Each piece has a part of its extra's JSON, and counts down to the last.
   * @param {Place & { extra: Extra }} piece
   */
  #join(piece) {
    this.#pieces = [...this.#pieces, piece].sort((a, b) => a.number - b.number);
    let start = 0;
    for (const [i, last] of this.#pieces.entries()) {
      if (last.extra.parts !== 1) continue;
      const data = parse(this.#pieces.slice(start, i + 1).map(({ extra }) => extra.data).join(""));
      if (data) {
        this.#pieces.splice(start, i + 1 - start);
        return this.#add({ ...last.extra, data }, last);
      }
      start = i + 1;
    }
  }

  /**
   * @param {Extra} extra
   * @param {Place} place
   */
  #add({ protocol, data }, { number, turn, element: container }) {
    const shown = typeof data?.type === "string" && (protocol === "ai-sdk" ? chunkView(data) : protocol === "ag-ui" && noteView(data));
    if (!shown) return;
    if (shown.id) {
      const key = JSON.stringify([turn, data.type, shown.id]);
      const other = this.#newest.get(key);
      if (other && other.number > number) return;
      other?.element.remove();
      this.#newest.set(key, { number, element: shown.element });
    }
    container.append(shown.element);
  }
}

/**
 * @param {string} json
 * @returns {any} nothing if its start is still missing
 */
function parse(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** @typedef {{ element: HTMLElement, id?: unknown }} Shown a later one of the same type and id replaces it */

/**
 * @param {Record<string, any>} chunk of the AI SDK
 * @returns {Shown | undefined}
 */
function chunkView({ type, id, url, title, filename, mediaType, data }) {
  if (type === "source-url") return { element: linkView(textOr(url), textOr(title)), id: url };
  if (type === "source-document") return { element: h("span", "source", icon("file"), h("span", {}, textOr(title) || textOr(filename) || "Document")) };
  if (type === "file") return { element: fileView(textOr(url), textOr(mediaType), textOr(filename)) };
  return type.startsWith("data-") ? { element: dataView(type.slice("data-".length), data), id } : undefined;
}

/**
 * @param {Record<string, any>} note of AG-UI
 * @returns {Shown | undefined}
 */
function noteView({ type, name, value, snapshot, delta, patch, posted, activityType, content, messageId }) {
  switch (type) {
    case "CUSTOM":
      return { element: dataView(textOr(name), value) };
    case "STATE_SNAPSHOT":
      return posted ? undefined : { element: dataView("State", snapshot), id: "state" };
    case "STATE_DELTA":
      return { element: dataView("Change of state", delta) };
    case "ACTIVITY_SNAPSHOT":
      return { element: dataView(textOr(activityType), content), id: messageId };
    case "ACTIVITY_DELTA":
      return { element: dataView(`Change of ${textOr(activityType)}`, patch) };
    default:
      return undefined;
  }
}

/** @param {unknown} value */
function textOr(value) {
  return typeof value === "string" ? value : "";
}

/**
 * A link always shows its host, since its title is the agent's word.
 * @param {string} address
 * @param {string} title
 */
function linkView(address, title) {
  const url = /^https?:/i.test(address) && URL.parse(address);
  if (!url) return h("span", "source", icon("file"), h("span", {}, title || literal(address.slice(0, 200))));
  return h("a", { className: "source", href: url.href, title: url.href, target: "_blank", rel: "noopener noreferrer" },
    icon("link"), title && h("span", { dir: "auto" }, title), h("small", {}, url.host));
}

/**
 * @param {string} address
 * @param {string} mediaType
 * @param {string} name
 */
function fileView(address, mediaType, name) {
  const [, encoding, bytes] = /^data:[^,]*?(;base64)?,(.*)$/is.exec(address) ?? [];
  if (bytes === undefined) return linkView(address, name || mediaType);
  if (mediaType.startsWith("image/")) return h("div", {}, h("img", { className: "picture", alt: name || "An image from the agent", src: address }));
  return h("a", { className: "source", download: name || "file", href: `data:application/octet-stream${encoding ?? ""},${bytes}` },
    icon("download"), h("span", {}, name || "File"), h("small", {}, mediaType));
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function dataView(name, value) {
  return fold(literal(name) || "Data", box(readable(value ?? null)));
}
