import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { get } from "../net/api.js";

/** @import { Agent } from "./types.js" */

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Agent[]>} the default first
 */
export async function readAgents(signal) {
  return (await get("v1/agents", signal)).agents;
}

/**
 * The server's warning about the agent that is chosen, whenever there is one.
 * @param {HTMLSelectElement} choice
 * @param {Agent[]} agents
 */
export function agentWarning(choice, agents) {
  const element = h("p", { className: "notice warning", role: "status" });
  const show = () => {
    const warning = agents.find(({ name }) => name === choice.value)?.warning;
    fill(element, warning && icon("alert"), warning);
    element.hidden = !warning;
  };
  choice.addEventListener("change", show);
  show();
  return element;
}
