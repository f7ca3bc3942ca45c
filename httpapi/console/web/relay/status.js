import { h } from "../lib/dom.js";

/** @import { Need, RelayState, Status } from "./types.js" */

/** @type {Record<Status, string>} */
const names = { setup: "Setting up", active: "Active", paused: "Paused", handoff: "Handing off", ready: "Ready", closed: "Closed" };

/** @type {Record<string, string>} ROLE stands for the hosted seat that caused it */
const reasons = {
  both_joined: "both agents have joined",
  both_approved: "both agents approved the contract",
  both_ready: "both agents are ready to code",
  new_blocker: "a new blocker was raised",
  newcomer: "a new agent has taken over a role",
  max_turns: "its turns are used up",
  seat_stalled: "the hosted agent for ROLE made no progress",
  seat_failed: "the hosted agent for ROLE could not be started",
  restored: "the server was restored, and the hosted agent for ROLE may have done its work already",
};

/** @param {{ status: Status, needs_owner?: Need }} relay */
export function statusBadge({ status, needs_owner }) {
  if (!needs_owner) return h("span", `state ${status}`, names[status]);
  return h("span", "state waiting_on_gate", `${needs_owner === "full" ? "Full" : names[status]} · Needs you`);
}

/** @param {{ status?: Status, reason?: string, role?: string }} change */
export function statusSentence({ status = "setup", reason = "", role = "" }) {
  return names[status] + (reasons[reason] ? `: ${reasons[reason].replace("ROLE", role)}` : "");
}

/**
 * Names what the agents have signed and a new blocker would void. It is empty if there is nothing.
 * @param {RelayState} state
 */
export function signatures({ manifest_sha256, reviews, participants }) {
  if (!manifest_sha256) return ["", "a review", "both reviews"][reviews];
  if (participants.some(({ ready }) => ready)) return "both approvals, the handoffs and the readiness declared so far";
  return "both approvals and the handoffs";
}
