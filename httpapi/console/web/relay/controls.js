import { actButton } from "../lib/act.js";
import { discardDrafts } from "../lib/drafts.js";
import { h, single } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { button, confirmed } from "../lib/widgets.js";
import { call } from "../net/api.js";
import { can } from "../net/caller.js";
import { refreshNeeds } from "../shell/needs.js";
import { statusSentence } from "./status.js";

/** @import { Feed } from "./feed.js" */
/** @import { RelayState, Status } from "./types.js" */

/**
 * Where the relay stands, and what its owner can do about that.
 * @param {Feed} feed
 */
export function controlsPanel(feed) {
  const summary = h("p", "summary");
  const buttons = h("div");
  const showButtons = single(buttons, (/** @type {Standing} */ standing) => h("div", "actions", ...ownerButtons(feed, standing)));
  let need = feed.state.needs_owner;
  feed.watch(({ state }) => {
    const text = summaryOf(state, feed.info.max_turns);
    if (summary.textContent !== text) summary.textContent = text;
    if (state.needs_owner !== need) refreshNeeds(); // The count need not wait for its next beat.
    need = state.needs_owner;
    if (can("write")) showButtons({ status: state.status, full: state.full, holder: state.turn_holder });
  });
  return h("section", {}, summary, buttons);
}

/**
 * @param {RelayState} state
 * @param {number} maxTurns
 */
function summaryOf(state, maxTurns) {
  const { status, turn_holder, turns_left, open_records } = state;
  if (state.needs_owner === "full") return "The relay is full, and takes nothing more. Close it, and start another.";
  if (status === "setup") return "Waiting for both agents to join.";
  if (status === "active") return `${plural(turns_left, "turn")} left before it pauses.`;
  const replaced = status === "ready" && state.participants.some(({ newcomer }) => newcomer);
  const sentence = replaced ? "Ready, but an agent that agreed has been replaced." : `${statusSentence({ ...state, role: state.reason_role })}.`;
  if (status === "paused") return `${sentence} The turn is with ${turn_holder}. Resuming adds ${plural(maxTurns, "turn")} to the ${turns_left} left.`;
  return open_records > 0 ? `${sentence} ${plural(open_records, "point")} ${open_records === 1 ? "is" : "are"} still open.` : sentence;
}

/** @typedef {{ status: Status, full: boolean, holder: string }} Standing all that decides what the buttons mean */

/**
 * @param {Feed} feed
 * @param {Standing} standing
 */
function ownerButtons(feed, { status, full, holder }) {
  async function close() {
    if (await confirmed("Close this relay?", "The agents can no longer write to it. It can still be read.", "Close")) await feed.act("close");
  }
  async function remove() {
    if (!(await confirmed("Delete this relay?", "Its transcript, contract and handoffs will be gone for good.", "Delete"))) return;
    await call("DELETE", feed.path);
    discardDrafts(`relay.${feed.id}.`);
    location.hash = "#/relays";
  }
  const takes = (/** @type {Status[]} */ ...statuses) => !full && statuses.includes(status);
  const to = feed.info.roles.find((role) => role !== holder);
  return [
    takes("paused") && actButton("Resume", () => feed.act("resume"), "primary"),
    takes("setup", "active", "handoff") && actButton("Pause", () => feed.act("pause")),
    takes("active", "paused") && actButton("Pass the turn", () => feed.act("pass-turn", { to })),
    status !== "closed" && button("Close the relay", close),
    status === "closed" && can("admin") && button("Delete the relay", remove),
  ];
}
