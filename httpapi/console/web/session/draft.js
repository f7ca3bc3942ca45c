import { h } from "../lib/dom.js";
import { Prose } from "../lib/prose.js";
import { fold, ToolCard } from "./blocks.js";

/** @import { Decisions } from "./decisions.js" */
/** @import { Ephemeral } from "./types.js" */

/** The running step, as ephemeral frames tell it. Its StepDone replaces it. */
export class Draft {
  element = h("div", "step draft");
  /** @type {{ kind: string, prose: Prose } | undefined} the text or thinking that is being written */
  #open;
  /** @type {Map<string, ToolCard>} */
  #calls = new Map();
  #decisions;

  /** @param {Decisions} decisions */
  constructor(decisions) {
    this.#decisions = decisions;
  }

  /** @param {Ephemeral} frame */
  add(frame) {
    if (frame.kind === "tool_call_started") {
      // A copy, since the stored step may be drawn already, and holds the label itself.
      this.#calls.get(frame.delta.tool_use_id)?.start(this.#decisions.label(frame.delta.tool_execution_id).cloneNode(true));
    } else if (frame.kind === "tool_call_completed") {
      this.#calls.get(frame.delta.tool_use_id)?.finish([{ type: "text", Text: frame.delta.result_preview ?? "" }], frame.delta.is_error);
    } else if (frame.kind === "token_delta") {
      const { delta } = frame;
      if (delta.chunk_type === "tool_use") this.#call(delta.id, new ToolCard(delta.name, JSON.parse(delta.input_json || "{}")));
      else this.#write(delta.chunk_type, delta.chunk_type === "text" ? delta.text : delta.thinking);
    }
  }

  /**
   * @param {string} id
   * @param {ToolCard} card
   */
  #call(id, card) {
    this.#open = undefined;
    this.#calls.set(id, card);
    this.element.append(card.element);
  }

  /**
   * @param {string} kind
   * @param {string} text
   */
  #write(kind, text) {
    if (this.#open?.kind !== kind) {
      const prose = new Prose();
      this.#open = { kind, prose };
      this.element.append(kind === "thinking" ? fold("Thinking", prose.element) : prose.element);
    }
    this.#open.prose.append(text);
  }
}
