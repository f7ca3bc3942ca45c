import { h, list } from "../lib/dom.js";
import { prose } from "../lib/prose.js";
import { button, once } from "../lib/widgets.js";
import { can } from "../net/caller.js";

/** @import { Feed } from "./feed.js" */
/** @import { Blocker } from "./types.js" */

/** @type {Record<string, string[]>} how the owner can settle each kind of record but a question */
const settlements = { intervention: ["Withdraw"], decision: ["Accept", "Reject"], finding: ["Resolve"] };

/**
 * What holds up approval, and questions that wait for the owner.
 * @param {Feed} feed
 */
export function blockersPanel(feed) {
  const cards = h("div");
  const element = h("section", {}, h("h2", {}, "Blockers and questions"), cards);
  const show = list(cards, (/** @type {Blocker} */ blocker) => blockerCard(feed, blocker));
  feed.watch(({ state, blockers }) => {
    const questions = state.actions
      .flatMap(({ quote }) => (quote?.record_id.startsWith("q") ? quote : []))
      .filter(({ record_id }) => !blockers.some((blocker) => blocker.record_id === record_id))
      .map(({ record_id, from, body }) => ({ record_id, kind: "question", raised_by: from, body, must_act: ["owner"] }));
    show([...blockers, ...questions]);
    element.hidden = blockers.length + questions.length === 0 || state.status === "closed";
  });
  return element;
}

/**
 * @param {Feed} feed
 * @param {Blocker} blocker
 */
function blockerCard(feed, { record_id, kind, raised_by, body, must_act }) {
  const note = h("input", { ariaLabel: `Reply to ${record_id}`, placeholder: kind === "question" ? "Your answer" : "A note, if you like" });
  const settle = (/** @type {string} */ verb) => feed.act(`${kind}s/${record_id}/${verb.toLowerCase()}`, { body: note.value });
  note.required = kind === "question";
  const controls = kind === "question"
    ? h("form", { className: "inline-form", onsubmit: once(() => settle("Answer")) }, note, h("button", "button", "Answer"))
    : h("div", "inline-form", note, ...(settlements[kind] ?? []).map((verb) => button(verb, () => settle(verb))));
  return h("div", "gate", h("h3", {}, `${kind} ${record_id} from ${raised_by}`), prose(body), h("small", {}, `Waits for ${must_act.join(" and ")}.`),
    can("write") && controls);
}
