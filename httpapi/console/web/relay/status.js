import { h } from "../lib/dom.js";

/** @import { Status } from "./types.js" */

/** @type {Record<Status, string>} */
const names = { setup: "Setting up", active: "Active", paused: "Paused", handoff: "Handing off", ready: "Ready", closed: "Closed" };

/** @type {Record<string, string>} */
const reasons = {
  both_joined: "both agents have joined",
  both_approved: "both agents approved the contract",
  both_ready: "both agents are ready to code",
  new_blocker: "a new blocker was raised",
  max_turns: "its turns are used up",
  seat_stalled: "a hosted agent made no progress",
  seat_failed: "a hosted agent could not be started",
  restored: "the server was restored, and a hosted agent may have done its work already",
};

/** @param {Status} status */
export function statusBadge(status) {
  return h("span", `state ${status}`, names[status]);
}

/** @param {{ status?: Status, reason?: string }} change */
export function statusSentence({ status = "setup", reason = "" }) {
  return names[status] + (reasons[reason] ? `: ${reasons[reason]}` : "");
}
