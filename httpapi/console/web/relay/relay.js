import { fill, h, single } from "../lib/dom.js";
import { emptyState, messageOf } from "../lib/widgets.js";
import { can } from "../net/caller.js";
import { page } from "../shell/page.js";
import { contractPanel } from "./contract.js";
import { controlsPanel } from "./controls.js";
import { Feed } from "./feed.js";
import { handoffsPanel } from "./handoffs.js";
import { interventionForm } from "./intervention.js";
import { peoplePanel } from "./people.js";
import { recordsPanel } from "./records.js";
import { statusBadge } from "./status.js";
import { transcript } from "./transcript.js";
import { workPanel } from "./work.js";

/**
 * The page of one relay.
 * @param {AbortSignal} signal
 * @param {string} id
 */
export async function relayPage(signal, id) {
  const feed = await Feed.open(id, signal);
  const badge = h("span");
  const showBadge = single(badge, statusBadge);
  feed.watch(({ state: { status, needs_owner } }) => showBadge({ status, needs_owner }));
  const stale = h("p", { className: "notice warning stale", role: "status" }, "The server failed to answer, so this may be out of date. Trying again…");
  feed.stale.watch((isStale) => (stale.hidden = !isStale), signal);

  const talk = h("div", "relay-talk", transcript(feed), can("write") && interventionForm(feed));
  const facts = h("div", "relay-facts",
    controlsPanel(feed), recordsPanel(feed), workPanel(feed), peoplePanel(feed), handoffsPanel(feed), contractPanel(feed));
  // A narrow screen shows one half at a time, and starts with the details if something is to be done there.
  const half = (/** @type {string} */ label, /** @type {boolean} */ checked) =>
    h("label", {}, h("input", { type: "radio", name: "half", value: label, checked }), label);
  const toDo = ["setup", "ready"].includes(feed.state.status) || Boolean(feed.state.needs_owner);
  const body = h("div", "relay", h("div", "halves", half("Transcript", !toDo), half("Details", toDo)), talk, facts);
  feed.failure.onChange((error) => fill(body, emptyState("relay", "This relay can no longer be read", messageOf(error))), signal);
  return page(feed.info.title, [badge], stale, body);
}
