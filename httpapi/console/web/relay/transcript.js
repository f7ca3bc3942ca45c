import { h } from "../lib/dom.js";
import { clock, literal } from "../lib/format.js";
import { prose } from "../lib/prose.js";
import { button } from "../lib/widgets.js";
import { Scroller } from "../session/scroller.js";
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
  WorkStarted: (e) => `told ${e.role} to build its tasks`,
  ModeratorStopped: () => "stopped the moderator",
  ModeratorStarted: () => "started the moderator",
};

/** @type {Record<string, (e: RelayEvent) => string>} what happened to the relay as a whole */
const milestones = {
  StatusChanged: statusSentence,
  ApprovalsVoided: (e) => (e.role ? `A new agent for ${e.role} voided the reviews` : `Blocker ${e.record_id} voided the reviews`),
  RelayFilled: () => "The relay is full",
};

/** @param {RelayEvent} event */
export function deedOf(event) {
  return deeds[event.type]?.(event);
}

/**
 * What a participant wrote.
 * @param {string} text
 * @param {boolean} binding whether it goes into the handoffs, and so must be read exactly as it is
 */
export function bodyOf(text, binding) {
  return binding ? h("p", { className: "plain", dir: "auto" }, literal(text)) : prose(text);
}

/**
 * The last page of the transcript and all that follows, and earlier pages as the reader scrolls up to them.
 * @param {Feed} feed
 */
export function transcript(feed) {
  const log = h("div", { className: "transcript", role: "log", ariaLabel: "Transcript" });
  const entries = (/** @type {RelayEvent[]} */ events) => events.flatMap((event) => entry(event, feed.info.roles) ?? []);
  let first = feed.snapshot.value.events[0].seq;
  const more = button("Show earlier messages", async () => {
    const events = await feed.before(first);
    first = events[0].seq;
    scroller.keepPlace(() => {
      log.prepend(...entries(events));
      top.hidden = first === 1;
    });
    nearness.unobserve(top); // If the top is still in view, only a fresh look reports it.
    nearness.observe(top);
  }, "quiet");
  const top = h("div", { className: "earlier", hidden: first === 1 }, more);
  const scroller = new Scroller(h("div", "column", top, log), feed.signal);
  const nearness = new IntersectionObserver((sightings) => sightings.at(-1)?.isIntersecting && more.click(), { root: scroller.element });
  scroller.element.addEventListener("scroll", () => nearness.observe(top), { once: true }); // The first scroll is the one to the end.
  feed.signal.addEventListener("abort", () => nearness.disconnect());

  let shown = 0;
  feed.watch(({ events }) => {
    log.append(...entries(events.slice(shown)));
    shown = events.length;
  });
  return scroller.element;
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
    h("header", {}, h("b", {}, event.by), h("span", {}, deedOf(event)), clock(event.created_at)),
    body && bodyOf(body, event.type === "DecisionProposed"));
}
