// Markdown, as the server renders it. Until that arrives, text is shown as it is.

import { insist } from "../net/api.js";
import { coalesce, sleep } from "./async.js";
import { h } from "./dom.js";
import { patch, setText } from "./redraw.js";
import { copyButton } from "./widgets.js";

/** The server parses no longer text. */
const maxLength = 128 << 10;
/** One request's share, which keeps it within the server's limits. */
const batchTexts = 100;
const batchLength = 128 << 10;
/** A table's cell of up to this many characters is taken for a term, and breaks only at spaces and punctuation. */
const termLength = 12;

/** @type {{ text: string, done: (html?: string) => void }[]} */
const waiting = [];
/** @type {Promise<unknown>} */
let latest = Promise.resolve();

const flush = coalesce(async () => {
  await null; // Texts that are asked for together travel together.
  while (waiting.length > 0) {
    let length = 0;
    const end = waiting.findIndex(({ text }, i) => (length += text.length) > batchLength || i === batchTexts);
    const batch = waiting.splice(0, end < 0 ? waiting.length : end);
    const reply = await insist("POST", "v1/markdown", { body: { texts: batch.map(({ text }) => text) } }).catch(() => null);
    batch.forEach(({ done }, i) => done(reply?.html[i]));
  }
});

/**
 * @param {string} text
 * @returns {Promise<string | undefined>} nothing if the text has to stay plain
 */
function render(text) {
  if (text.length > maxLength) return Promise.resolve(undefined);
  const html = new Promise((done) => waiting.push({ text, done }));
  latest = html;
  flush();
  return html;
}

/** Waits, but not long, for the prose made so far, so that it can be shown without a flash of plain text. */
export function proseReady() {
  return Promise.race([latest, sleep(500)]);
}

/** A text that may still grow. Its finished parts are never drawn again. */
export class Prose {
  element = h("div", "prose");
  #text = "";
  /** The start of the text that is shown as HTML. The rest follows it as it is, in the tail. */
  #rendered = "";
  #rest = new Text();
  #tail = h("span", "plain", this.#rest);

  constructor() {
    this.element.append(h("p", { dir: "auto" }, this.#tail));
  }

  /** @param {string} text the whole of it, which starts with the text so far */
  growTo(text) {
    if (text.length === this.#text.length) return;
    this.#text = text;
    this.#drawTail();
    this.#refresh();
  }

  #refresh = coalesce(async () => {
    const text = this.#text;
    const html = await render(text);
    if (html) this.#show(text, html);
    await sleep(150 + text.length / 100);
  });

  /** Rendering drops the space at a text's end, which is needed again once more follows. */
  #drawTail() {
    setText(this.#rest, this.#text.length > this.#rendered.length ? this.#text.slice(this.#rendered.trimEnd().length) : "");
  }

  /**
   * @param {string} text
   * @param {string} html
   */
  #show(text, html) {
    const next = h("div");
    // eslint-disable-next-line no-restricted-properties -- The server's HTML holds nothing that runs or loads.
    next.innerHTML = html;
    for (const pre of next.querySelectorAll("pre")) {
      const frame = h("div", "code");
      pre.replaceWith(frame);
      frame.append(pre, copyButton(pre, "Copy the code"));
    }
    for (const box of next.querySelectorAll("input")) box.ariaLabel = "Done";
    for (const wide of next.querySelectorAll("pre, table")) wide.setAttribute("tabindex", "0"); // It may scroll.
    for (const cell of next.querySelectorAll("th, td")) cell.classList.toggle("sentence", cell.textContent.length > termLength);
    this.#tail.remove();
    patch(this.element, next);
    this.#rendered = text;
    this.#drawTail();
    const blocks = this.element.querySelectorAll("p, li, td, pre > code, h1, h2, h3, h4");
    (blocks[blocks.length - 1] ?? this.element).append(this.#tail);
  }
}

/** @param {string} text */
export function prose(text) {
  const whole = new Prose();
  whole.growTo(text);
  return whole.element;
}
