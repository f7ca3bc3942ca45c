import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { get } from "../net/api.js";
import { caller } from "../net/caller.js";

/** @import { Agent } from "./types.js" */

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Agent[]>} the default first
 */
export async function readAgents(signal) {
  return (await get("v1/agents", signal)).agents;
}

/** @type {Set<string>} the agents whose tools this caller may deny, but not approve */
export const leftToStaff = new Set();

/** Fills {@link leftToStaff}, which only an end user has anything in. */
export async function learnAgents() {
  if (!caller.owner) return;
  for (const { name, staff_approves } of (await get("v1/agents")).agents) if (staff_approves) leftToStaff.add(name);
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
