import { Cell } from "../lib/async.js";
import { h, list } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { confirmed, copyButton } from "../lib/widgets.js";
import { call } from "../net/api.js";
import { relays } from "./feed.js";
import { signatures } from "./status.js";

/** @import { Feed, Snapshot } from "./feed.js" */
/** @import { Invitation, Participant } from "./types.js" */

/** @typedef {Invitation & { relay: string }} Letter */

/** The server keeps only a code's hash, so an invitation can be shown only by the page that asked for it. */
const letters = new Cell(/** @type {Letter[]} */ ([]));

/**
 * Keeps an invitation to be shown, in place of its role's last one.
 * @param {string} relay
 * @param {Invitation} invitation
 */
export function hold(relay, invitation) {
  letters.value = [...letters.value.filter((other) => other.relay !== relay || other.role !== invitation.role), { ...invitation, relay }];
}

/**
 * @param {string} relay
 * @param {string} role
 */
export async function invite(relay, role) {
  hold(relay, await call("POST", `${relays}/${relay}/invitations/${role}`));
}

/**
 * Invites a role, after asking if that takes anything from anyone.
 * @param {Feed} feed
 * @param {Participant} who
 */
export async function inviteAgain(feed, { role, joined, invited_until }) {
  const voided = role !== "moderator" && feed.state.status !== "ready" && signatures(feed.state);
  const costs = [
    invited_until && "The last invitation has not been used, and will stop working.",
    joined && "Whoever uses the new invitation takes over the role. The old agent can write until then, and the transcript stays.",
    joined && voided && `If the old agent has reviewed the contract, the new one's joining voids ${voided}.`,
  ].filter(Boolean);
  if (costs.length > 0 && !(await confirmed(joined ? `Replace ${role}?` : `Invite ${role} again?`, costs.join(" "), "Invite"))) return;
  await invite(feed.id, role);
  await feed.refresh();
}

/**
 * The invitations that this page was given and nobody has used.
 * @param {Feed} feed
 */
export function invitationList(feed) {
  const element = h("div");
  const show = list(element, invitationCard);
  const draw = () => show(letters.value
    .filter(({ relay }) => relay === feed.id)
    .map((letter) => ({ letter, fate: fateOf(letter, feed.snapshot.value) }))
    .filter(({ fate }) => fate !== "used"));
  letters.onChange(draw, feed.signal);
  feed.watch(draw);
  return element;
}

/**
 * @param {Letter} letter
 * @param {Snapshot} snapshot may be older than the letter, and then says nothing of it
 */
function fateOf({ role, seq, expires_at }, { state, events }) {
  const working = state.participants.find((who) => who.role === role)?.invited_until;
  if (state.cursor < seq || working === expires_at) return "works";
  if (state.status === "closed" || events.some((e) => e.type === "RoleJoined" && e.role === role && e.seq > seq)) return "used";
  return working ? "replaced" : "expired";
}

/** @param {{ letter: Letter, fate: string }} item */
function invitationCard({ letter: { role, instructions, expires_at }, fate }) {
  const name = h("b", {}, `Invitation for ${role}`);
  if (fate !== "works") {
    return h("div", "invitation dead", h("header", {}, name),
      h("small", {}, `This code no longer works: ${fate === "replaced" ? "a newer invitation has replaced it" : "its hour is over"}.`));
  }
  const text = h("pre", { tabIndex: 0 }, instructions);
  return h("div", "invitation", h("header", {}, name, copyButton(text, `Copy the invitation for ${role}`)), text,
    h("small", {}, "Paste it into the agent. It works once, until ", clock(expires_at), "."));
}
