import { fill, h, single } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { submitOnEnter } from "../lib/keyboard.js";
import { button, confirmed, emptyState, messageOf, once } from "../lib/widgets.js";
import { call } from "../net/api.js";
import { can } from "../net/caller.js";
import { Scroller } from "../session/scroller.js";
import { page } from "../shell/page.js";
import { blockersPanel } from "./blockers.js";
import { contractPanel } from "./contract.js";
import { Feed } from "./feed.js";
import { handoffsPanel } from "./handoffs.js";
import { peoplePanel } from "./people.js";
import { statusBadge, statusSentence } from "./status.js";
import { transcript } from "./transcript.js";

/** @import { Status } from "./types.js" */

/**
 * The page of one relay.
 * @param {AbortSignal} signal
 * @param {string} id
 */
export async function relayPage(signal, id) {
  const feed = await Feed.open(id, signal);
  const { state, events } = feed.snapshot.value;
  const badge = h("span");
  const showBadge = single(badge, statusBadge);
  feed.watch((latest) => showBadge(latest.state.status));

  const talk = h("div", "relay-talk", new Scroller(transcript(feed), signal).element, can("write") && interventionForm(feed));
  const facts = h("div", "relay-facts", controls(feed), peoplePanel(feed), blockersPanel(feed), handoffsPanel(feed), contractPanel(feed));
  // A narrow screen shows one half at a time.
  const half = (/** @type {string} */ label, /** @type {boolean} */ checked) =>
    h("label", {}, h("input", { type: "radio", name: "half", value: label, checked }), label);
  const halves = h("div", "halves", half("Transcript", state.status !== "setup"), half("Details", state.status === "setup"));
  const body = h("div", "relay", halves, talk, facts);
  feed.failure.onChange((error) => fill(body, emptyState("relay", "This relay can no longer be read", messageOf(error))), signal);
  return page(events[0].title ?? "Relay", [badge], body);
}

/** @param {Feed} feed */
function controls(feed) {
  const summary = h("p", "summary");
  const buttons = h("div");
  const showButtons = single(buttons, (/** @type {Status} */ status) => h("div", "actions", ...ownerButtons(feed, status)));
  feed.watch(({ state }) => {
    summary.textContent = state.status === "setup" ? "Waiting for both agents to join."
      : state.status === "active" ? `${plural(state.turns_left, "turn")} left before it pauses.` : `${statusSentence(state)}.`;
    if (can("write")) showButtons(state.status);
  });
  return h("section", {}, summary, buttons);
}

/**
 * @param {Feed} feed
 * @param {Status} status
 */
function ownerButtons(feed, status) {
  async function close() {
    if (await confirmed("Close this relay?", "The agents can no longer write to it. It can still be read.", "Close")) await feed.act("close");
  }
  async function remove() {
    if (!(await confirmed("Delete this relay?", "Its transcript, contract and handoffs will be gone for good.", "Delete"))) return;
    await call("DELETE", feed.path);
    location.hash = "#/relays";
  }
  return [
    status === "paused" && button("Resume", () => feed.act("resume"), "primary"),
    ["setup", "active", "handoff"].includes(status) && button("Pause", () => feed.act("pause")),
    ["active", "paused"].includes(status) && button("Pass the turn", () => feed.act("pass-turn")),
    status !== "closed" && button("Close the relay", close),
    status === "closed" && can("admin") && button("Delete the relay", remove),
  ];
}

/** @param {Feed} feed */
function interventionForm(feed) {
  const roles = feed.snapshot.value.events[0].roles ?? [];
  const to = h("select", { ariaLabel: "Who must respond" }, h("option", { value: "" }, "Both agents"), ...roles.map((role) => h("option", {}, role)));
  const text = h("textarea", { rows: 1, required: true, ariaLabel: "Intervention", placeholder: "Step in. Approval waits until they respond." });
  submitOnEnter(text);
  async function submit() {
    await feed.act("interventions", { to: to.value ? [to.value] : roles, body: text.value });
    text.value = "";
  }
  const element = h("div", "dock column", h("form", { className: "composer", onsubmit: once(submit) }, text,
    h("div", "composer-bar", h("span", "spacer"), h("label", "agent-choice", "To", to), h("button", "button primary", "Intervene"))));
  feed.watch(({ state }) => (element.hidden = state.status === "ready" || state.status === "closed"));
  return element;
}
