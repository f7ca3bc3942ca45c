import { h } from "../lib/dom.js";
import { button } from "../lib/widgets.js";
import { get } from "../net/api.js";

/** @import { Scroller } from "./scroller.js" */
/** @import { Timeline } from "./timeline.js" */
/** @import { Entry } from "./types.js" */

const pageSize = 150;

/** @typedef {{ events: Entry[], next_before_journal_seq: number, done: boolean }} HistoryPage newest first */

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @param {number} [before] none for the session's end
 * @returns {Promise<HistoryPage>}
 */
export function readHistory(id, signal, before) {
  return get(`v1/sessions/${id}/history?limit=${pageSize}${before === undefined ? "" : `&before_journal_seq=${before}`}`, signal);
}

/**
 * Shows the end of a session, and earlier pages as the reader scrolls up to them.
 * @param {string} id
 * @param {HistoryPage} end
 * @param {Timeline} timeline
 * @param {Scroller} scroller
 * @param {AbortSignal} signal
 * @returns {Promise<number>} the number from which to follow the session
 */
export async function showHistory(id, end, timeline, scroller, signal) {
  let before = 0;
  const more = button("Show earlier messages", async () => show(await readHistory(id, signal, timeline.keptBefore(before))), "quiet");
  const top = h("div", "earlier", more);
  const nearness = new IntersectionObserver((sightings) => sightings.at(-1)?.isIntersecting && more.click(),
    { root: scroller.element, rootMargin: "400px" });
  signal.addEventListener("abort", () => nearness.disconnect());

  /** @param {HistoryPage} page */
  async function show(page) {
    const elements = await timeline.prepare(page.events.toReversed());
    before = page.next_before_journal_seq;
    scroller.keepPlace(() => {
      timeline.prepend(elements);
      top.hidden = page.done;
    });
    // Observing anew reports the button again if a short page has left it in view.
    nearness.disconnect();
    nearness.observe(top);
  }

  timeline.element.before(top);
  await show(end);
  const [newest] = end.events;
  return newest ? newest.journal_seq + 1 : 0;
}
