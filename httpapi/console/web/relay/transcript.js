import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { prose } from "../lib/prose.js";
import { statusSentence } from "./status.js";

/** @import { Feed } from "./feed.js" */
/** @import { RelayEvent } from "./types.js" */

/** @type {Record<string, (e: RelayEvent) => string>} what its author did, by the event's type */
const deeds = {
  RelayCreated: () => "opened the relay",
  RoleInvited: (e) => `invited ${e.role}`,
  RoleJoined: (e) => (e.by === e.role ? "joined" : `seated ${e.role}`),
  TurnTaken: (e) => `took turn ${e.turn}`,
  TurnPassed: (e) => `passed the turn to ${e.turn_holder}`,
  QuestionAsked: (e) => `asked ${e.to?.join(" and ")} question ${e.record_id}`,
  QuestionAnswered: (e) => `answered question ${e.record_id}`,
  InterventionOpened: (e) => `stepped in with ${e.record_id}, for ${e.to?.join(" and ")}`,
  InterventionAnswered: (e) => `responded to ${e.record_id}`,
  InterventionWithdrawn: (e) => `withdrew ${e.record_id}`,
  DecisionProposed: (e) => `proposed decision ${e.record_id}`,
  DecisionAccepted: (e) => `accepted decision ${e.record_id}`,
  DecisionRejected: (e) => `rejected decision ${e.record_id}`,
  FindingRaised: (e) => `raised finding ${e.record_id} (${e.severity})`,
  FindingResolved: (e) => `resolved finding ${e.record_id}`,
  PlanRevised: (e) => `wrote version ${e.version} of the contract`,
  PlanReviewed: (e) => `${e.verdict === "approve" ? "approved" : "asked for changes to"} version ${e.version}`,
  ReceiptConfirmed: (e) => `received ${e.name}`,
  ReadinessDeclared: () => "is ready to code",
  ModeratorStopped: () => "stopped the moderator",
  ModeratorStarted: () => "started the moderator",
};

/** @type {Record<string, (e: RelayEvent) => string>} what happened to the relay as a whole */
const milestones = {
  StatusChanged: statusSentence,
  ApprovalsVoided: (e) => `Blocker ${e.record_id} voided the reviews`,
};

/** @param {Feed} feed */
export function transcript(feed) {
  const element = h("div", { className: "column transcript", role: "log", ariaLabel: "Transcript" });
  let shown = 0;
  feed.watch(({ events }) => {
    for (const event of events.slice(shown)) element.append(entry(event, events[0].roles ?? []) ?? "");
    shown = events.length;
  });
  return element;
}

/**
 * @param {RelayEvent} event
 * @param {string[]} roles
 */
function entry(event, roles) {
  if (event.type in milestones) return h("p", "milestone", milestones[event.type](event));
  if (!(event.type in deeds)) return null;
  const body = event.body ?? event.brief;
  return h("article", `entry role-${roles.indexOf(event.by)}`,
    h("header", {}, h("b", {}, event.by), h("span", {}, deeds[event.type](event)), clock(event.created_at)), body && prose(body));
}
