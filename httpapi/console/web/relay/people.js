import { actButton } from "../lib/act.js";
import { h, list } from "../lib/dom.js";
import { button } from "../lib/widgets.js";
import { can } from "../net/caller.js";
import { gates, stateNames } from "../session/sessions.js";
import { invitationList, inviteAgain } from "./invitations.js";

/** @import { Feed } from "./feed.js" */
/** @import { Participant, RelayState } from "./types.js" */

/**
 * Who takes part and what each is doing, and the invitations that are still to be used.
 * @param {Feed} feed
 */
export function peoplePanel(feed) {
  const people = h("ul", "people");
  const showPeople = list(people, (/** @type {Participant & { doing: string[], open: boolean }} */ who) => h("li", {},
    h("b", {}, who.role), h("span", `state ${who.doing[1]}`, who.doing[0]), h("span", "spacer"),
    who.session_id && h("a", { href: `#/sessions/${who.session_id}` }, `${who.agent} session`),
    who.open && who.role === "moderator" && actButton(who.stopped ? "Start" : "Stop", () => feed.act(`moderator/${who.stopped ? "start" : "stop"}`), "quiet"),
    who.open && button(who.joined ? "Replace" : "Invite", () => inviteAgain(feed, who), "quiet")));

  feed.watch(({ state }) => {
    const open = can("write") && state.status !== "closed" && !state.full;
    showPeople(state.participants.map((who) => ({ ...who, doing: doing(who, state), open })));
  });
  return h("section", {}, h("h2", {}, "Participants"), people, invitationList(feed));
}

/**
 * @param {Participant} who
 * @param {RelayState} state
 * @returns {string[]} words, and the look of a state
 */
function doing(who, { status, turn_holder, reason, reason_role }) {
  if (!who.joined) return ["Not joined", "setup"];
  if (who.stopped) return ["Stopped", "closed"];
  if (who.newcomer) return ["New, has not approved", "paused"];
  if (who.ready) return ["Ready", "ready"];
  if (status === "closed") return ["Joined", "closed"];
  if (status === "paused" && who.role === reason_role && reason !== "restored") return [reason === "seat_failed" ? "Could not be started" : "Stalled", "failed"];
  const hasTurn = (status === "active" || status === "paused") && who.role === turn_holder;
  if (gates.value?.some(({ session_id }) => session_id === who.session_id)) return [stateNames.waiting_on_gate, "waiting_on_gate"];
  if (who.idle) return [hasTurn ? "Idle, and has the turn" : "Idle", "paused"];
  if (who.received) return ["Has its handoff", "handoff"];
  return hasTurn ? ["Has the turn", "active"] : ["Joined", "idle"];
}
