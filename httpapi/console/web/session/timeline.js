import { fill, h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { prose, proseReady } from "../lib/prose.js";
import { attachment, fold, textOf, ToolCard } from "./blocks.js";
import { Decisions } from "./decisions.js";
import { Draft } from "./draft.js";

/** @import { Entry, Ephemeral, Message, SessionEvent } from "./types.js" */

/** @type {Record<string, string>} */
const interruptions = {
  user: "Stopped.",
  shutdown: "The server shut down during this turn. What it had written is kept.",
  crash: "The server went down during this turn. What it had saved is kept.",
};

const stepEnds = ["StepDone", "TurnDone", "TurnFailed", "TurnInterrupted"];

/** A conversation on the page: stored events in order, and then the running step. */
export class Timeline {
  #stored = h("div", "events");
  /** A screen reader reads the finished step, not each piece of it. */
  #running = h("div", { ariaLive: "off" });
  element = h("div", { className: "timeline", role: "log", ariaLabel: "Conversation" }, this.#stored, this.#running);
  #decisions = new Decisions();
  /** @type {Draft | undefined} */
  #draft;
  #retold = false;

  /**
   * Draws events that are older than all shown, for {@link prepend}.
   * @param {Entry[]} entries oldest first
   */
  async prepare(entries) {
    const elements = entries.flatMap(({ event }) => this.#draw(event) ?? []);
    await proseReady();
    return elements;
  }

  /** @param {HTMLElement[]} elements */
  prepend(elements) {
    this.#stored.prepend(...elements);
  }

  /** Expects a new stream, which tells the running step from its start. */
  expectRetelling() {
    this.#retold = true;
  }

  /**
   * Adds what has happened since, in order. Calls must not overlap.
   * @param {(Entry | Ephemeral)[]} news
   */
  async append(news) {
    const elements = news.map((item) => ("event" in item ? this.#draw(item.event) : null));
    if (elements.some((element) => element?.querySelector(".prose"))) await proseReady();
    news.forEach((item, i) => {
      if ("event" in item) this.#store(item.event, elements[i]);
      else if (item.kind !== "input_queued") this.#extendDraft(item);
    });
    if (this.#draft && !this.#draft.element.parentNode) {
      if (this.#running.hasChildNodes()) await proseReady(); // A retold draft takes over without a flicker.
      this.#keepUnfolded(this.#draft.element);
      fill(this.#running, this.#draft.element);
    }
  }

  /**
   * @param {SessionEvent} event
   * @param {HTMLElement | null} element
   */
  #store(event, element) {
    if (element) this.#stored.append(element);
    if (stepEnds.includes(event.type)) {
      if (element) this.#keepUnfolded(element);
      this.#draft = undefined;
      fill(this.#running);
    }
  }

  /** @param {HTMLElement} successor of the running step, in which the reader may have unfolded something */
  #keepUnfolded(successor) {
    const before = this.#running.querySelectorAll("details");
    successor.querySelectorAll("details").forEach((details, i) => (details.open = before[i]?.open ?? false));
  }

  /** @param {Ephemeral} frame */
  #extendDraft(frame) {
    if (this.#retold || !this.#draft) this.#draft = new Draft(this.#decisions);
    this.#retold = false;
    this.#draft.add(frame);
  }

  /** @param {SessionEvent} event */
  #draw(event) {
    this.#decisions.note(event);
    switch (event.type) {
      case "TurnStarted": {
        const text = textOf(event.message.blocks);
        return h("div", "said", ...event.message.blocks.map(attachment), text && h("p", "bubble", text), clock(event.created_at));
      }
      case "StepDone":
        return this.#step(event.messages);
      case "TurnFailed":
        return h("p", "notice failed", icon("alert"), event.err?.message ?? "The turn failed.");
      case "TurnInterrupted":
        return h("p", "notice", icon("stop"), interruptions[event.reason ?? ""] ?? interruptions.user);
      case "ContextTrimmed":
        return h("p", "notice", icon("alert"), event.detail || "The agent was not shown the oldest turns.");
      case "ContextLost":
        return h("p", "notice", icon("alert"), event.detail || "The agent no longer remembers the earlier turns.");
      default:
        return null;
    }
  }

  /** @param {Message[]} messages what the agent said, and a result for each of its calls */
  #step(messages) {
    const blocks = messages.filter(({ role }) => role === "assistant").flatMap((message) => message.blocks);
    return h("div", "step", ...blocks.map((block) => {
      if (block.type === "text") return prose(block.Text);
      if (block.type === "thinking") return fold("Thinking", prose(block.Thinking));
      if (block.type !== "tool_use") return attachment(block);
      const card = new ToolCard(block.Name, block.Input);
      const result = messages.find((message) => message.tool_use_id === block.ID);
      card.start(this.#decisions.label(result?.tool_execution_id ?? ""));
      card.finish(result?.blocks ?? [], result?.is_error);
      return card.element;
    }));
  }
}
