// What is said of a call in events of their own: the files that it changed, and what let it pass or stopped it with no gate.
// They come before their call's step is stored, and history is read backwards in pages, so either may be met first.

/** @import { Call, Step } from "./transcript.js" */
/** @import { Aside } from "./types.js" */

export class Asides {
  /** @type {Map<string, { call?: Call, events: [number, Aside][] }>} by execution */
  #executions = new Map();
  #changed;

  /** @param {(call: Call, asides: Aside[]) => void} changed gets all of a call's, in order */
  constructor(changed) {
    this.#changed = changed;
  }

  /**
   * @param {number} number of the event
   * @param {Aside} event
   */
  add(number, event) {
    this.#of(event.tool_execution_id).events.push([number, event]);
    this.#tell(event.tool_execution_id);
  }

  /** @param {Step} step whose calls are drawn */
  meet(step) {
    for (const part of step.parts) {
      if (part.type !== "call" || !part.execution || this.#of(part.execution).call === part) continue;
      this.#of(part.execution).call = part;
      this.#tell(part.execution);
    }
  }

  /** @param {string} execution */
  #of(execution) {
    const known = this.#executions.get(execution) ?? { events: [] };
    this.#executions.set(execution, known);
    return known;
  }

  /** @param {string} execution */
  #tell(execution) {
    const { call, events } = this.#of(execution);
    if (call && events.length > 0) this.#changed(call, events.sort(([a], [b]) => a - b).map(([, event]) => event));
  }
}
