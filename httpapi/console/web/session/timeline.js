import { Cell } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { prose, proseReady } from "../lib/prose.js";
import { succeed } from "../lib/redraw.js";
import { hasBlocks } from "../lib/words.js";
import { Asides } from "./asides.js";
import { attachment, textOf, uploaded } from "./blocks.js";
import { Extras } from "./extras.js";
import { annotateCard, StepView, updateCard } from "./step.js";
import { Transcript } from "./transcript.js";
import { editButton, turnActions } from "./turn.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Item } from "./transcript.js" */
/** @import { Turn } from "./turn.js" */
/** @import { Block, Entry, Ephemeral } from "./types.js" */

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
  #asides = new Asides(annotateCard);
  #extras = new Extras();
  /** @type {Set<string>} the turns that no input asked for, and that therefore cannot run again */
  #followUps = new Set();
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
    const elements = entries.flatMap((entry, i) => this.#draw(items[i], entry));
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
      return "event" in piece ? this.#draw(item, piece) : [];
    }));
    const { running } = this.#transcript;
    this.#noteTurn();
    if (running && running !== this.#running?.step && elements.length === 0) this.#running?.adopt(running);
    const goesOn = running === this.#running?.step;
    if (goesOn) this.#running?.update();
    else this.#running = running && new StepView(running, this.#session);
    if (running) this.#asides.meet(running);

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
   * The element that shows an event, or else the next one that is shown.
   * @param {number} number of the event
   */
  elementAt(number) {
    return [...this.#stored.children].find((element) => this.#numberOf(element) >= number);
  }

  /**
   * @param {Item | undefined} item
   * @param {Entry} entry of which it was made
   */
  #draw(item, { journal_seq, event }) {
    if (event.type === "FilesChanged" || event.type === "PermissionDecided") this.#asides.add(journal_seq, event);
    const elements = this.#elementsOf(item, { journal_seq, event }).filter((element) => element instanceof HTMLElement);
    for (const element of elements) this.#numbers.set(element, journal_seq);
    if (item?.kind === "step") this.#asides.meet(item);
    return elements;
  }

  /**
   * @param {Item | undefined} item
   * @param {Entry} entry
   * @returns {Child[]}
   */
  #elementsOf(item, { journal_seq, event }) {
    const turn = { session: this.#session, turn: event.turn_id ?? "" };
    switch (item?.kind) {
      case "start":
        if (!item.followUp) return [saidView(turn, item.blocks, item.at)];
        this.#followUps.add(turn.turn);
        return [h("p", "follow-up", "The agent went on by itself", clock(item.at))];
      case "step": {
        const extras = event.type === "StepDone" ? (event.messages ?? []).flatMap((message) => message.extras ?? []) : [];
        const hasContent = item.parts.some((part) => part.type !== "text" || part.Text);
        return [hasContent && new StepView(item, this.#session).element, extras.length > 0 && this.#extras.draw(extras, journal_seq, turn.turn)];
      }
      case "notice":
        return [h("p", "notice", icon("alert"), item.text)];
      case "ending": {
        const answer = event.type === "TurnDone" ? textOf(event.message?.blocks ?? []) : "";
        return [endingView(item.outcome, item.why), turnActions(turn, answer, !this.#followUps.has(turn.turn))];
      }
      default:
        return [];
    }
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
 * @param {Turn} turn
 * @param {Block[]} blocks
 * @param {string} at
 */
function saidView(turn, blocks, at) {
  const text = blocks.flatMap((block) => (block.type === "text" ? block.Text : [])).join("\n");
  const bubble = text && h("div", { className: "bubble", dir: "auto" }, hasBlocks(text) ? prose(text) : text);
  const said = h("div", "said", ...blocks.map((block) => uploaded(block, turn.session) ?? attachment(block)), bubble);
  said.append(h("div", "said-foot", editButton(turn, blocks, said), clock(at)));
  return said;
}

/**
 * @param {string} outcome
 * @param {string} why
 */
function endingView(outcome, why) {
  if (outcome === "failed") return h("p", "notice failed", icon("alert"), why);
  return outcome === "interrupted" && h("p", "notice", icon("stop"), interruptions[why] ?? interruptions.user);
}
