// How the pieces of a message look.

import { fill, h } from "../lib/dom.js";
import { literal, readable } from "../lib/format.js";
import { icon } from "../lib/icons.js";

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
  if (entries.length === 0) return h("pre", {}, literal(readable(input)));
  return h("dl", "pairs", ...entries.flatMap(([key, value]) => [h("dt", {}, literal(key)), h("dd", {}, h("pre", {}, literal(readable(value))))]));
}

/** @param {unknown} input */
function entriesOf(input) {
  return input && typeof input === "object" && !Array.isArray(input) ? Object.entries(input) : [];
}

/** A tool call, from its request to its result. */
export class ToolCard {
  #status = h("span", "tool-status", "Waiting");
  #decision = h("span", "tool-decision");
  #result = h("div");

  /**
   * @param {string} name
   * @param {unknown} input
   */
  constructor(name, input) {
    const gist = entriesOf(input).map(([, value]) => value).find((value) => typeof value === "string") ?? "";
    this.element = h("details", "tool",
      h("summary", {}, icon("tool"), h("b", {}, literal(name)), h("span", "tool-gist", literal(gist.slice(0, 200))), this.#decision, this.#status),
      h("div", "tool-body", h("h4", {}, "Input"), inputView(input), this.#result));
  }

  /** @param {Node} decision says who let the call through, or did not */
  start(decision) {
    fill(this.#decision, decision);
    this.#setStatus("Running", "running");
  }

  /**
   * @param {readonly Block[]} result
   * @param {boolean} [failed]
   */
  finish(result, failed) {
    fill(this.#result, h("h4", {}, "Result"), h("pre", {}, textOf(result) || "(empty)"), ...result.map(attachment));
    this.#setStatus(failed ? "Failed" : "Done", failed ? "failed" : "done");
  }

  /**
   * @param {string} label
   * @param {string} tone
   */
  #setStatus(label, tone) {
    Object.assign(this.#status, { textContent: label, className: `tool-status ${tone}` });
  }
}
