// What became of a gate.

import { itemList } from "../lib/act.js";
import { literal } from "../lib/format.js";
import { call } from "../net/api.js";
import { timeLeft } from "./sessions.js";
import { answerOf } from "./transcript.js";

/** @import { Answer } from "./transcript.js" */
/** @import { Entry, OpenGate } from "./types.js" */

/** @type {Record<string, string>} */
const verbs = { "Approve": "Approved", "Approve always for this workspace": "Always approved", "Deny": "Denied", "answer": "Answered", "result": "Run" };

/** @param {Answer} answer */
export function describeAnswer({ kind, action, by, reason, pattern }) {
  if (kind === "unanswered") return "Not answered";
  if (kind === "timed_out") return "Timed out";
  return (verbs[action] ?? action) + (pattern && ` ${literal(pattern)}`) + (by && ` by ${by}`) + (reason && `: ${literal(reason.slice(0, 80))}`);
}

/** @param {{ effect: string, reason?: string, rule?: string }} decision that opened no gate */
export function describeDecision({ effect, reason, rule = "" }) {
  if (reason === "too_large") return "Denied: too large to show for approval";
  const verb = effect === "deny" ? "Denied" : "Approved";
  return reason === "rule" ? `${verb} by the rule ${literal(rule)}` : `${verb} earlier`;
}

/**
 * A sentence about a gate that has closed without this page's answer.
 * @param {OpenGate} open
 */
export async function howSettled(open) {
  const { session_id, gate } = open;
  const timedOut = "Nobody answered in time, so this request was denied.";
  /** @type {Entry[]} */
  const entries = await call("GET", `v1/sessions/${session_id}/history?limit=50`).then(({ events }) => events, () => []);
  const event = entries.map((entry) => entry.event).find((event) => event.type === "GateResolved" && event.gate_id === gate.id);
  if (event?.type !== "GateResolved") return timeLeft(open) > 0 ? "This request is no longer open." : timedOut;
  const answer = answerOf(event);
  if (answer.kind === "given") return `Settled elsewhere. ${describeAnswer(answer)}.`;
  return answer.kind === "timed_out" ? timedOut : "The turn ended before this was answered.";
}

/**
 * Returns a function that shows open gates in a container.
 * @param {Element} container
 * @param {(open: OpenGate) => Element} draw
 */
export function gateList(container, draw) {
  return itemList(container, draw, ({ gate }) => gate.id, howSettled);
}
