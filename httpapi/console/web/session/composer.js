import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { hasKeyboard, submitOnEnter } from "../lib/keyboard.js";
import { recall, remember } from "../lib/memory.js";
import { complain, iconButton } from "../lib/widgets.js";
import { attachment, textOf } from "./blocks.js";

/** @import { Block } from "./types.js" */

/** A larger image is refused before it is read. The server's limit on a body may be lower. */
const maxImageMiB = 16;

/** Where a message is written. Its text outlasts a reload. */
export class Composer {
  #text = h("textarea", { id: "message", rows: 1, ariaLabel: "Message", oninput: () => this.#changed() });
  #send = h("button", { className: "send", title: "Send", ariaLabel: "Send" }, icon("up"));
  #previews = h("div", "previews");
  /** @type {Block[]} */
  #images = [];
  #memory;

  /**
   * @param {object} options
   * @param {string} options.name tells this composer's text from that of others
   * @param {string} options.placeholder
   * @param {HTMLElement} options.control goes beside the Send button
   * @param {(blocks: Block[]) => void} options.send
   */
  constructor({ name, placeholder, control, send }) {
    this.#memory = `draft.${name}`;
    const picker = h("input", { type: "file", accept: "image/*", multiple: true, hidden: true });
    picker.onchange = () => this.#attach(picker.files).then(() => (picker.value = ""));
    this.element = h("form", "composer", this.#previews, this.#text,
      h("div", "composer-bar", picker, iconButton("clip", "Attach an image", () => picker.click()), h("span", "spacer"), control, this.#send));
    this.element.onsubmit = (event) => {
      event.preventDefault();
      if (!this.#send.disabled) send(this.#take());
    };
    Object.assign(this.#text, { placeholder, value: recall(this.#memory) ?? "", autofocus: hasKeyboard });
    this.#text.onpaste = ({ clipboardData }) => void this.#attach(clipboardData?.files);
    submitOnEnter(this.#text);
    this.#changed();
  }

  /**
   * Adds to what is being written.
   * @param {Block[]} blocks
   */
  insert(blocks) {
    this.#text.value = [textOf(blocks), this.#text.value].filter(Boolean).join("\n");
    this.#setImages([...this.#images, ...blocks.filter((block) => block.type !== "text")]);
    this.#text.focus();
  }

  #take() {
    const blocks = [...this.#images];
    if (this.#text.value.trim()) blocks.push({ type: "text", Text: this.#text.value });
    this.#text.value = "";
    this.#setImages([]);
    return blocks;
  }

  /** @param {FileList | null | undefined} files */
  async #attach(files) {
    for (const file of [...(files ?? [])]) {
      await imageBlock(file).then((image) => this.#setImages([...this.#images, image]), complain);
    }
  }

  /** @param {Block[]} images */
  #setImages(images) {
    this.#images = images;
    fill(this.#previews, ...images.map((image) =>
      h("div", {}, attachment(image), iconButton("close", "Remove the image", () => this.#setImages(images.filter((other) => other !== image))))));
    this.#changed();
  }

  #changed() {
    this.#send.disabled = !this.#text.value.trim() && this.#images.length === 0;
    this.#text.rows = this.#text.value.split("\n", 12).length; // for browsers without field-sizing
    remember(this.#memory, this.#text.value);
  }
}

/**
 * @param {File} file
 * @returns {Promise<Block>}
 */
function imageBlock(file) {
  return new Promise((resolve, reject) => {
    if (!file.type.startsWith("image/")) throw new Error("Only images can be attached.");
    if (file.size > maxImageMiB << 20) throw new Error(`An image may have at most ${maxImageMiB} MiB.`);
    const reader = new FileReader();
    reader.onload = () => resolve({ type: "image", MediaType: file.type, Source: { Data: String(reader.result).split(",")[1] } });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}
