import { h } from "../lib/dom.js";

/** @import { GateResolved, SessionEvent } from "./types.js" */

/** @type {Record<string, string>} */
const verbs = { "Approve": "Approved", "Approve always for this workspace": "Always approved", "Deny": "Denied", "answer": "Answered" };

/**
 * Tells each tool call how its gate was answered. History is read backwards,
 * so the call, its gate and the answer may be met in any order.
 */
export class Decisions {
  /** @type {Map<string, string>} by gate */
  #executions = new Map();
  /** @type {Map<string, string>} by gate */
  #answers = new Map();
  /** @type {Map<string, HTMLElement>} by execution */
  #labels = new Map();

  /** @param {SessionEvent} event */
  note(event) {
    if (event.type === "GateOpened") {
      this.#executions.set(event.gate.id, event.gate.subject.tool_execution_id);
      this.#show(event.gate.id);
    } else if (event.type === "GateResolved") {
      this.#answers.set(event.gate_id, describe(event));
      this.#show(event.gate_id);
    }
  }

  /**
   * The element that tells a call's decision, once it is known.
   * @param {string} execution
   */
  label(execution) {
    const label = this.#labels.get(execution) ?? h("span");
    this.#labels.set(execution, label);
    return label;
  }

  /** @param {string} gate */
  #show(gate) {
    const execution = this.#executions.get(gate);
    if (execution) this.label(execution).textContent = this.#answers.get(gate) ?? "";
  }
}

/** @param {GateResolved} resolved */
function describe({ action, source }) {
  if (!action) return "Not answered";
  if (source?.kind === "policy") return "Timed out";
  return (verbs[action] ?? action) + (source?.name ? ` by ${source.name}` : "");
}
