import { Cell } from "../lib/async.js";
import { h, list } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { button, confirmed, copyButton } from "../lib/widgets.js";
import { call } from "../net/api.js";
import { can } from "../net/caller.js";
import { gates, stateNames } from "../session/sessions.js";

/** @import { Feed } from "./feed.js" */
/** @import { Invitation, Participant, RelayState } from "./types.js" */

/** The server keeps only a code's hash, so an invitation can be shown only by the page that asked for it. */
export const invitations = new Cell(/** @type {(Invitation & { relay: string })[]} */ ([]));

/**
 * Who takes part and what each is doing, and the invitations that are still to be used.
 * @param {Feed} feed
 */
export function peoplePanel(feed) {
  const people = h("ul", "people");
  const letters = h("div");
  const showPeople = list(people, (/** @type {Participant & { doing: string[], open: boolean }} */ who) => h("li", {},
    h("b", {}, who.role), h("span", `state ${who.doing[1]}`, who.doing[0]), h("span", "spacer"),
    who.session_id && h("a", { href: `#/sessions/${who.session_id}` }, `${who.agent} session`),
    who.open && who.role === "moderator" && button(who.stopped ? "Start" : "Stop", () => feed.act(`moderator/${who.stopped ? "start" : "stop"}`), "quiet"),
    who.open && button(who.joined ? "Replace" : "Invite", () => invite(feed, who), "quiet")));

  feed.watch(({ state, events }) => {
    const open = can("write") && state.status !== "closed";
    showPeople(state.participants.map((who) => ({ ...who, doing: doing(who, state), open })));
    // An invitation is spent once its role has joined since the latest one.
    const spent = (/** @type {string} */ role) =>
      events.findLast((e) => e.role === role && ["RoleInvited", "RoleJoined"].includes(e.type))?.type === "RoleJoined";
    invitations.value = invitations.value.filter(({ relay, role }) => relay !== feed.id || (open && !spent(role)));
  });
  const showLetters = list(letters, invitationCard);
  invitations.watch((all) => showLetters(all.filter(({ relay }) => relay === feed.id)), feed.signal);
  return h("section", {}, h("h2", {}, "Participants"), people, letters);
}

/**
 * @param {Participant} who
 * @param {RelayState} state
 * @returns {string[]} words, and the look of a state
 */
function doing(who, { status, turn_holder }) {
  if (!who.joined) return ["Not joined", "setup"];
  if (who.stopped) return ["Stopped", "closed"];
  if (who.ready) return ["Ready", "ready"];
  if (status === "closed") return ["Joined", "closed"];
  const hasTurn = status === "active" && who.role === turn_holder;
  if (gates.value?.some(({ session_id }) => session_id === who.session_id)) return [stateNames.waiting_on_gate, "waiting_on_gate"];
  if (who.idle) return [hasTurn ? "Idle, and has the turn" : "Idle", "paused"];
  if (who.received) return ["Has its handoff", "handoff"];
  return hasTurn ? ["Has the turn", "active"] : ["Joined", "idle"];
}

/**
 * @param {Feed} feed
 * @param {Participant} who
 */
async function invite(feed, { role, joined }) {
  if (joined && !(await confirmed(`Replace ${role}?`, "Whoever uses the new invitation takes over the role. The transcript stays.", "Invite"))) return;
  /** @type {Invitation} */
  const invitation = await call("POST", `${feed.path}/invitations/${role}`);
  await feed.refresh();
  const others = invitations.value.filter((other) => other.relay !== feed.id || other.role !== role);
  invitations.value = [...others, { ...invitation, relay: feed.id }];
}

/** @param {Invitation} invitation */
function invitationCard({ role, instructions, expires_at }) {
  const text = h("pre", { tabIndex: 0 }, instructions);
  return h("div", "invitation", h("header", {}, h("b", {}, `Invitation for ${role}`), copyButton(text, `Copy the invitation for ${role}`)), text,
    h("small", {}, "Paste it into the agent. It works once, until ", clock(expires_at), "."));
}
