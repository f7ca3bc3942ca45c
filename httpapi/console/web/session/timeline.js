import { Cell } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { prose, proseReady } from "../lib/prose.js";
import { succeed } from "../lib/redraw.js";
import { hasBlocks } from "../lib/words.js";
import { attachment, uploaded } from "./blocks.js";
import { StepView, updateCard } from "./step.js";
import { Transcript } from "./transcript.js";

/** @import { Item } from "./transcript.js" */
/** @import { Entry, Ephemeral } from "./types.js" */

/** @type {Record<string, string>} */
const interruptions = {
  user: "Stopped.",
  shutdown: "The server shut down during this turn. What it had written is kept.",
  crash: "The server went down during this turn. What it had saved is kept.",
};

/** A conversation on the page: what is stored, in order, and then the running step. */
export class Timeline {
  #stored = h("div", "events");
  /** A screen reader reads the finished step, not each piece of it. */
  #live = h("div", { className: "live", ariaLive: "off" });
  element = h("div", { className: "timeline", role: "log", ariaLabel: "Conversation" }, this.#stored, this.#live);
  turnOpen = new Cell(false);
  /** The id of the newest turn. */
  turn = new Cell("");
  #transcript = new Transcript(updateCard);
  /** @type {StepView | undefined} */
  #running;
  /** @type {WeakMap<Element, number>} the number of the event that each stored element shows */
  #numbers = new WeakMap();
  #session;

  /** @param {string} session */
  constructor(session) {
    this.#session = session;
  }

  /**
   * Draws events that are older than all shown, for {@link prepend}.
   * @param {Entry[]} entries oldest first
   */
  async prepare(entries) {
    const items = this.#transcript.prepend(entries);
    const elements = entries.flatMap((entry, i) => this.#draw(items[i], entry.journal_seq));
    this.#noteTurn();
    await proseReady();
    return elements;
  }

  /** @param {HTMLElement[]} elements */
  prepend(elements) {
    this.#stored.prepend(...this.#kept(elements));
  }

  /**
   * Where to go on reading backwards, which passes over what a rewind has set aside.
   * @param {number} before
   */
  keptBefore(before) {
    return this.#transcript.keptBefore(before);
  }

  /** Expects a new stream, which tells the running step from its start. */
  expectRetelling() {
    this.#transcript.expectRetelling();
  }

  /**
   * Adds what has happened since, in order. Calls must not overlap.
   * @param {(Entry | Ephemeral)[]} news
   */
  async append(news) {
    const elements = this.#kept(news.flatMap((piece) => {
      const item = this.#transcript.append(piece);
      if (item?.kind === "rewind") for (const element of [...this.#stored.children]) if (this.#numberOf(element) >= item.from) element.remove();
      return "event" in piece ? this.#draw(item, piece.journal_seq) : [];
    }));
    const { running } = this.#transcript;
    this.#noteTurn();
    const goesOn = running === this.#running?.step;
    if (goesOn) this.#running?.update();
    else this.#running = running && new StepView(running);

    // What takes the running step's place, stored or told again, does so without a flash of plain text.
    const successor = goesOn ? undefined : elements.find((element) => element.matches(".step")) ?? this.#running?.element;
    if ((successor && this.#live.hasChildNodes()) || elements.some((element) => element.querySelector(".prose"))) await proseReady();
    const swap = () => {
      this.#stored.append(...elements);
      if (!goesOn) fill(this.#live, this.#running?.element);
    };
    if (successor && this.#live.firstElementChild) succeed(this.#live.firstElementChild, successor, swap);
    else swap();
  }

  #noteTurn() {
    this.turnOpen.value = this.#transcript.turnOpen;
    this.turn.value = this.#transcript.turn.id;
  }

  /**
   * @param {Item | undefined} item
   * @param {number} number of its event
   */
  #draw(item, number) {
    const element = draw(item, this.#session);
    if (element) this.#numbers.set(element, number);
    return element ? [element] : [];
  }

  /** @param {Element} element */
  #numberOf(element) {
    return this.#numbers.get(element) ?? 0;
  }

  /** @param {HTMLElement[]} elements which a rewind may have overtaken since they were drawn */
  #kept(elements) {
    return elements.filter((element) => this.keptBefore(this.#numberOf(element) + 1) > this.#numberOf(element));
  }
}

/**
 * @param {Item | undefined} item
 * @param {string} session
 */
function draw(item, session) {
  switch (item?.kind) {
    case "start": {
      if (item.followUp) return h("p", "follow-up", "The agent went on by itself", clock(item.at));
      const text = item.blocks.flatMap((block) => (block.type === "text" ? block.Text : [])).join("\n");
      return h("div", "said", ...item.blocks.map((block) => uploaded(block, session) ?? attachment(block)), text && h("div", { className: "bubble", dir: "auto" }, hasBlocks(text) ? prose(text) : text), clock(item.at));
    }
    case "step":
      return item.parts.length > 0 ? new StepView(item).element : null;
    case "notice":
      return h("p", "notice", icon("alert"), item.text);
    case "ending":
      if (item.outcome === "failed") return h("p", "notice failed", icon("alert"), item.why);
      return item.outcome === "interrupted" ? h("p", "notice", icon("stop"), interruptions[item.why] ?? interruptions.user) : null;
    default:
      return null;
  }
}
