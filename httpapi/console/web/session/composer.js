import { h, list } from "../lib/dom.js";
import { draft, setDraft } from "../lib/drafts.js";
import { icon } from "../lib/icons.js";
import { hasKeyboard, submitOnEnter } from "../lib/keyboard.js";
import { keep, kept } from "../lib/store.js";
import { complain, iconButton } from "../lib/widgets.js";
import { checkFile, kindsTaken, readFile } from "./files.js";

/** @import { Attachment } from "./files.js" */
/** @import { Agent } from "./types.js" */

/** @typedef {{ text: string, files?: Attachment[] }} Writing */

const maxFiles = 20;

/**
 * What is written in a composer that is not on the page.
 * @param {string} name
 * @returns {Required<Writing>}
 */
export function writtenIn(name) {
  return { text: kept(`message.${name}`) ?? "", files: kept(`message.${name}.files`) ?? [] };
}

/**
 * Moves a composer's draft to the end of another's, for when that is next shown.
 * @param {string} from
 * @param {string} to
 * @param {Writing[]} [earlier] goes before the draft
 */
export function moveDraft(from, to, earlier = []) {
  const { text, files } = joined([writtenIn(to), ...earlier, writtenIn(from)]);
  keep(`message.${to}`, text || undefined);
  keep(`message.${to}.files`, files.length > 0 ? files : undefined);
  keep(`message.${from}`, undefined);
  keep(`message.${from}.files`, undefined);
}

/** @param {Writing[]} writings */
export function joined(writings) {
  return { text: writings.map(({ text }) => text).filter(Boolean).join("\n\n"), files: writings.flatMap(({ files }) => files ?? []) };
}

/** Where a message is written. Its text and files are a draft until it is sent. */
export class Composer {
  #text = h("textarea", { id: "message", rows: 1, dir: "auto", ariaLabel: "Message", autofocus: hasKeyboard });
  #send = h("button", { className: "send", title: "Send", ariaLabel: "Send" }, icon("up"));
  #picker = h("input", { type: "file", multiple: true, hidden: true });
  #clip = iconButton("clip", "Attach files", () => this.#picker.click());
  #previews = h("div", "previews");
  #showFiles = list(this.#previews, (/** @type {Attachment} */ attachment) => this.#preview(attachment), (attachment) => attachment);
  /** @type {Attachment[]} */
  #files;
  /** @type {Agent | undefined} */
  #agent;
  /** @type {Promise<unknown>} the agent is known, and every file that was handed in has been read */
  #ready = Promise.resolve();
  #name;

  /**
   * @param {object} options
   * @param {string} options.name tells this composer's draft from that of others
   * @param {string} options.placeholder
   * @param {HTMLElement} options.control goes beside the Send button
   * @param {(writing: Writing) => void} options.send
   * @param {AbortSignal} options.signal until which a file may be dropped anywhere on the page
   */
  constructor({ name, placeholder, control, send, signal }) {
    this.#name = name;
    this.#files = writtenIn(name).files;
    this.element = h("form", "composer", this.#previews, draft(`message.${name}`, this.#text),
      h("div", "composer-bar", this.#picker, this.#clip, h("span", "spacer"), control, this.#send));
    this.element.onsubmit = (event) => {
      event.preventDefault();
      this.#submit(send).catch(complain);
    };
    Object.assign(this.#text, { placeholder, oninput: () => this.#draw() });
    submitOnEnter(this.#text);
    this.#clip.hidden = true;
    this.#takeFiles(signal);
    this.#draw();
  }

  /**
   * Offers to attach what an agent takes.
   * @param {Agent | Promise<Agent | undefined> | undefined} agent
   */
  writeTo(agent) {
    this.#ready = this.#ready.then(async () => {
      this.#agent = await agent;
      const kinds = this.#agent?.files?.kinds ?? [];
      Object.assign(this.#clip, { hidden: kinds.length === 0, title: `Attach ${kindsTaken(this.#agent)}` });
      // Text files have too many types to list.
      this.#picker.accept = kinds.every((kind) => kind === "image" || kind === "audio") ? kinds.map((kind) => `${kind}/*`).join() : "";
    });
  }

  /**
   * Puts something before what is being written.
   * @param {Writing} writing
   */
  insert(writing) {
    const { text, files } = joined([writing, { text: this.#text.value, files: this.#files }]);
    setDraft(this.#text, text);
    this.#setFiles(files);
    this.#text.focus();
  }

  /** @param {(writing: Writing) => void} send */
  async #submit(send) {
    if (this.#previews.ariaBusy) await this.#ready;
    if (this.#send.disabled) return;
    if (this.#agent) for (const attachment of this.#files) checkFile(this.#agent, attachment);
    send({ text: this.#text.value.trim() && this.#text.value, files: this.#files });
    setDraft(this.#text, "");
    this.#setFiles([]);
    if (hasKeyboard) this.#text.focus();
  }

  /** @param {AbortSignal} signal */
  #takeFiles(signal) {
    this.#picker.onchange = () => {
      this.#attach(this.#picker.files);
      this.#picker.value = "";
    };
    this.#text.onpaste = (event) => {
      const { files, types = [] } = event.clipboardData ?? {};
      // An office program puts a picture of the text beside the text.
      if (!files?.length || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      this.#attach(files);
    };
    for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      addEventListener(type, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault(); // The browser would open the file in place of the page.
        this.element.classList.toggle("dropping", type === "dragover" && !this.#clip.hidden);
        if (type === "drop") this.#attach(event.dataTransfer.files);
      }, { signal });
    }
  }

  /** @param {FileList | null} chosen */
  #attach(chosen) {
    const files = [...(chosen ?? [])];
    this.#previews.ariaBusy = "true";
    const ready = (this.#ready = this.#ready.then(async () => {
      const room = Math.max(0, maxFiles - this.#files.length);
      if (files.length > room) complain(`A message takes at most ${maxFiles} files.`);
      for (const file of files.slice(0, room)) await this.#add(file).catch(complain);
      if (ready === this.#ready) this.#previews.ariaBusy = null;
    }));
  }

  /** @param {File} file */
  async #add(file) {
    checkFile(this.#agent, { file });
    const attachment = await readFile(file);
    checkFile(this.#agent, attachment);
    this.#setFiles([...this.#files, attachment]);
  }

  /** @param {Attachment[]} files */
  #setFiles(files) {
    this.#files = files;
    keep(`message.${this.#name}.files`, files.length > 0 ? files : undefined);
    this.#draw();
  }

  #draw() {
    this.#showFiles(this.#files);
    this.#send.disabled = !this.#text.value.trim() && this.#files.length === 0;
    this.#text.rows = this.#text.value.split("\n", 12).length; // for browsers without field-sizing
  }

  /** @param {Attachment} attachment */
  #preview(attachment) {
    const { kind, file } = attachment;
    const src = kind === "image" && URL.createObjectURL(file);
    return h("div", {},
      src ? h("img", { className: "picture", alt: file.name, src, onload: () => URL.revokeObjectURL(src) }) : h("span", "file", icon("file"), h("span", {}, file.name)),
      iconButton("close", `Remove ${file.name}`, () => this.#setFiles(this.#files.filter((other) => other !== attachment))));
  }
}
