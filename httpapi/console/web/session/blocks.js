// How the pieces of a message look.

import { h } from "../lib/dom.js";
import { literal, readable } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { urlOf } from "../net/api.js";

/** @import { Block } from "./types.js" */

/** @param {readonly Block[]} blocks */
export function textOf(blocks) {
  return blocks.map((block) => (block.type === "text" ? block.Text : "")).join("");
}

/**
 * An image, a recording or a document. Only bytes that came with the message are shown: nothing is fetched.
 * @param {Block} block
 */
export function attachment(block) {
  switch (block.type) {
    case "image":
      if (!block.Source.Data) return h("span", "file", icon("file"), `Image at ${block.Source.URL}`);
      return h("img", { className: "picture", alt: "An attached image", src: `data:${block.MediaType};base64,${block.Source.Data}` });
    case "audio":
      return h("audio", { controls: true, src: `data:${block.MediaType};base64,${block.Data}` });
    case "document":
      if (block.Text) return fold(block.Name || "Document", h("pre", {}, block.Text));
      return h("a", { className: "file", download: block.Name || "document", href: `data:application/octet-stream;base64,${block.Data ?? ""}` },
        icon("file"), block.Name || "Document");
    default:
      return null;
  }
}

/**
 * An attachment that names a file of the session, or nothing for any other block.
 * @param {Block} block
 * @param {string} session
 */
export function uploaded(block, session) {
  const id = block.type === "image" ? block.Source.file_id : block.type === "audio" || block.type === "document" ? block.file_id : undefined;
  if (!id) return undefined;
  const address = urlOf(`v1/sessions/${session}/files/${encodeURIComponent(id)}`);
  if (block.type === "image") return h("img", { className: "picture", alt: "An attached image", src: address });
  const name = block.type === "document" ? block.Name || "Document" : "Recording";
  return h("a", { className: "file", download: name, href: address }, icon("file"), name);
}

/**
 * @param {string} label
 * @param {HTMLElement} content
 */
export function fold(label, content) {
  return h("details", "fold", h("summary", {}, label), content);
}

/**
 * A tool's input. An object is listed by key, so that commands and code keep their lines.
 * @param {unknown} input
 */
export function inputView(input) {
  const entries = entriesOf(input);
  if (entries.length === 0) return box(literal(readable(input)));
  return h("dl", "pairs", ...entries.flatMap(([key, value]) => [h("dt", {}, literal(key)), h("dd", {}, box(literal(readable(value))))]));
}

/**
 * A text as it is. A long one scrolls, so the keyboard can reach it.
 * @param {string} text
 */
export function box(text) {
  return h("pre", text.length > 300 || text.split("\n", 12).length === 12 ? { className: "long", tabIndex: 0 } : {}, text);
}

/**
 * The start of the first text in a tool's input, which is mostly its command or its path.
 * @param {unknown} input
 */
export function gistOf(input) {
  return entriesOf(input).map(([, value]) => value).find((value) => typeof value === "string")?.slice(0, 200) ?? "";
}

/** @param {unknown} input */
export function entriesOf(input) {
  return input && typeof input === "object" && !Array.isArray(input) ? Object.entries(input) : [];
}
