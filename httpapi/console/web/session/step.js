// How a step looks, while it runs and once it is stored.

import { fill, h } from "../lib/dom.js";
import { literal } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { Prose } from "../lib/prose.js";
import { attachment, entriesOf, fold, inputView, textOf } from "./blocks.js";
import { describeAnswer } from "./settled.js";

/** @import { Call, Step } from "./transcript.js" */
/** @import { Block } from "./types.js" */

/** @type {WeakMap<Call, ToolCard>} */
const cards = new WeakMap();

/**
 * Brings a call's card up to date, if it has one.
 * @param {Call} call
 */
export function updateCard(call) {
  cards.get(call)?.update();
}

export class StepView {
  element = h("div", "step");
  /** How many of the step's parts are drawn. */
  #drawn = 0;
  /** Draws what the last of them has gained. */
  #grow = () => {};

  /** @param {Step} step */
  constructor(step) {
    this.step = step;
    this.update();
  }

  /** Draws what the step has gained. */
  update() {
    this.#grow();
    for (const part of this.step.parts.slice(this.#drawn)) this.element.append(this.#draw(part) ?? "");
    this.#drawn = this.step.parts.length;
  }

  /** @param {Block | Call} part */
  #draw(part) {
    if (part.type === "call") return new ToolCard(part).element;
    if (part.type !== "text" && part.type !== "thinking") return attachment(part);
    const prose = new Prose();
    this.#grow = () => prose.growTo(part.type === "text" ? part.Text : part.Thinking);
    this.#grow();
    return part.type === "text" ? prose.element : fold("Thinking", prose.element);
  }
}

/** A tool call, from its request to its result. */
class ToolCard {
  #status = h("span");
  #decision = h("span", "tool-decision");
  #result = h("div");
  #call;

  /** @param {Call} call */
  constructor(call) {
    this.#call = call;
    const gist = entriesOf(call.input).map(([, value]) => value).find((value) => typeof value === "string") ?? "";
    this.element = h("details", "tool",
      h("summary", {}, icon("tool"), h("b", {}, literal(call.name)), h("span", "tool-gist", literal(gist.slice(0, 200))), this.#decision, this.#status),
      h("div", "tool-body", h("h4", {}, "Input"), inputView(call.input), this.#result));
    cards.set(call, this);
    this.update();
  }

  update() {
    const { execution, result, answer } = this.#call;
    const refused = answer && (answer.kind !== "given" || answer.action === "Deny");
    const status = refused ? "" : result ? (result.isError ? "Failed" : "Done") : execution ? "Running" : "Waiting";
    Object.assign(this.#status, { textContent: status, className: `tool-status ${status.toLowerCase()}` });
    this.#decision.textContent = answer ? describeAnswer(answer) : "";
    if (result && !this.#result.hasChildNodes()) {
      fill(this.#result, h("h4", {}, "Result"), h("pre", {}, textOf(result.blocks) || "(empty)"), ...result.blocks.map(attachment));
    }
  }
}
