// How a step looks, while it runs and once it is stored.

import { editView } from "../code/diff.js";
import { fill, h } from "../lib/dom.js";
import { literal } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { Prose } from "../lib/prose.js";
import { attachment, box, fold, gistOf, inputView, textOf } from "./blocks.js";
import { inFolder } from "./sessions.js";
import { describeAnswer, describeDecision } from "./settled.js";

/** @import { Call, Step } from "./transcript.js" */
/** @import { Aside, Block } from "./types.js" */

/** @type {WeakMap<Call, ToolCard>} */
const cards = new WeakMap();

/**
 * Brings a call's card up to date, if it has one.
 * @param {Call} call
 */
export function updateCard(call) {
  cards.get(call)?.update();
}

/**
 * @param {Call} call
 * @param {Aside[]} asides
 */
export function annotateCard(call, asides) {
  cards.get(call)?.annotate(asides);
}

export class StepView {
  element = h("div", "step");
  /** How many of the step's parts are drawn. */
  #drawn = 0;
  /** Draws what the last of them has gained. */
  #grow = () => {};
  #session;

  /**
   * @param {Step} step
   * @param {string} session
   */
  constructor(step, session) {
    this.#session = session;
    this.step = step;
    this.update();
  }

  /** Draws what the step has gained. */
  update() {
    this.#grow();
    for (const part of this.step.parts.slice(this.#drawn)) this.element.append(this.#draw(part) ?? "");
    this.#drawn = this.step.parts.length;
  }

  /**
   * Takes a step that a new stream tells again for the one that is drawn, if it only goes on from that one's text.
   * @param {Step} retold
   */
  adopt(retold) {
    const { parts } = this.step;
    const goesOn = parts.every((part, i) => {
      const [drawn, told] = [wordsOf(part), wordsOf(retold.parts[i])];
      return drawn !== undefined && part.type === retold.parts[i]?.type && (i === parts.length - 1 ? told?.startsWith(drawn) : told === drawn);
    });
    if (goesOn) this.step = retold;
  }

  /** @param {Block | Call} part */
  #draw(part) {
    if (part.type === "call") return new ToolCard(part, this.#session).element;
    if (part.type !== "text" && part.type !== "thinking") return attachment(part);
    const prose = new Prose();
    const place = this.step.parts.indexOf(part);
    this.#grow = () => prose.growTo(wordsOf(this.step.parts[place]) ?? "");
    this.#grow();
    return part.type === "text" ? prose.element : fold("Thinking", prose.element);
  }
}

/** @param {Block | Call | undefined} part */
function wordsOf(part) {
  return part?.type === "text" ? part.Text : part?.type === "thinking" ? part.Thinking : undefined;
}

/** A tool call, from its request to its result. */
class ToolCard {
  #status = h("span");
  #decision = h("span", "tool-decision");
  #result = h("div");
  #edits = h("div", "tool-edits");
  /** @type {Aside[]} */
  #asides = [];
  /** The aside whose edits are drawn. They are laid out only once the card is unfolded. */
  #drawnEdits = {};
  #call;
  #session;

  /**
   * @param {Call} call
   * @param {string} session
   */
  constructor(call, session) {
    this.#session = session;
    this.#call = call;
    const gist = literal(inFolder(session, gistOf(call.input)));
    this.element = h("details", "tool",
      h("summary", {}, icon("tool"), h("b", {}, literal(call.name)), h("span", "tool-gist", gist), this.#decision, this.#status),
      h("div", "tool-body", this.#edits, h("h4", {}, "Input"), inputView(call.input), this.#result));
    this.element.ontoggle = () => this.#drawEdits();
    cards.set(call, this);
    this.update();
  }

  /** @param {Aside[]} asides */
  annotate(asides) {
    this.#asides = asides;
    this.update();
    this.#drawEdits();
  }

  #drawEdits() {
    const changed = this.#asides.filter((aside) => aside.type === "FilesChanged").at(-1);
    if (!changed || changed === this.#drawnEdits || !this.element.open) return;
    this.#drawnEdits = changed;
    fill(this.#edits, ...(changed.diffs ?? []).map((edit) => editView({ ...edit, path: inFolder(this.#session, edit.path) })));
  }

  update() {
    const { execution, result, answer } = this.#call;
    const decision = this.#asides.filter((aside) => aside.type === "PermissionDecided").at(-1);
    const refused = answer ? answer.kind !== "given" || answer.action === "Deny" : decision?.effect === "deny";
    const status = refused ? "" : result ? (result.isError ? "Failed" : "Done") : execution ? "Running" : "Waiting";
    Object.assign(this.#status, { textContent: status, className: `tool-status ${status.toLowerCase()}` });
    this.#decision.textContent = answer ? describeAnswer(answer) : decision ? describeDecision(decision) : "";
    if (result && !this.#result.hasChildNodes()) {
      fill(this.#result, h("h4", {}, "Result"), box(textOf(result.blocks) || "(empty)"), ...result.blocks.map(attachment));
    }
  }
}
