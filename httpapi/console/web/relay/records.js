import { act, actButton, choices, itemList } from "../lib/act.js";
import { draft, sendDraft } from "../lib/drafts.js";
import { h } from "../lib/dom.js";
import { steady, unasked } from "../lib/steady.js";
import { once, textInput } from "../lib/widgets.js";
import { can } from "../net/caller.js";
import { bodyOf, deedOf } from "./transcript.js";

/** @import { Feed } from "./feed.js" */
/** @import { OpenRecord } from "./types.js" */

/** @type {Record<string, string>} what the owner can do, and what is shown meanwhile */
const doings = { Answer: "Answering…", Withdraw: "Withdrawing…", Accept: "Accepting…", Reject: "Rejecting…", Resolve: "Resolving…" };

/** @type {Record<string, string[]>} how the owner can settle each kind of record but a question */
const settlements = { intervention: ["Withdraw"], decision: ["Accept", "Reject"], finding: ["Resolve"] };

/**
 * The questions, interventions, decisions and findings that are open, whether they block or not.
 * @param {Feed} feed
 */
export function recordsPanel(feed) {
  const cards = h("div");
  const explain = (/** @type {OpenRecord} */ { record_id }) => {
    const last = feed.snapshot.value.events.findLast((e) => e.record_id === record_id);
    return last ? `${last.by} ${deedOf(last)}.` : "Settled elsewhere.";
  };
  const show = itemList(cards, (/** @type {OpenRecord} */ record) => recordCard(feed, record), (record) => itemID(feed, record), explain);
  feed.watch(({ records }) => show(records));
  return h("section", "records", h("h2", {}, "Still open"), cards);
}

/**
 * @param {Feed} feed
 * @param {OpenRecord} record
 */
function itemID(feed, { record_id }) {
  return `${feed.id}/${record_id}`;
}

/**
 * @param {Feed} feed
 * @param {OpenRecord} record
 */
function recordCard(feed, record) {
  const { record_id, kind, raised_by, body, blocking, severity } = record;
  const standing = h("small");
  const form = settlement(feed, record);
  feed.watch(({ state, records }) => {
    const waitsFor = records.find((open) => open.record_id === record_id)?.must_act;
    if (waitsFor) standing.textContent = `Waits for ${waitsFor.join(" and ")}. ${blocking ? "It blocks approval." : "It does not block."}`;
    form.hidden = !can("write") || state.status === "closed" || state.full;
  });
  return h("div", blocking ? "gate" : "gate mild", h("h3", {}, `${severity ?? ""} ${kind} ${record_id} from ${raised_by}`.trim()),
    bodyOf(body, kind === "decision"), standing, unasked(choices(itemID(feed, record), form)));
}

/**
 * @param {Feed} feed
 * @param {OpenRecord} record
 */
function settlement(feed, record) {
  const { record_id, kind } = record;
  const asked = kind === "question";
  const label = { ariaLabel: `Reply to ${record_id}`, placeholder: asked ? "Your answer" : "A note, if you like", dir: "auto" };
  const note = draft(`relay.${feed.id}.${record_id}`, asked ? textInput("input", label) : h("input", label));
  const settle = (/** @type {string} */ verb) => act(itemID(feed, record), doings[verb], (key) =>
    sendDraft(note, (body) => feed.act(`${kind}s/${record_id}/${verb.toLowerCase()}`, { body }, key)));
  return asked
    ? h("form", { className: "inline-form", onsubmit: once(() => settle("Answer")) }, note, steady(h("button", "button", "Answer")))
    : h("div", "inline-form", note, ...(settlements[kind] ?? []).map((verb) => actButton(verb, () => settle(verb))));
}
