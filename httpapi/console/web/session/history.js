import { h } from "../lib/dom.js";
import { button } from "../lib/widgets.js";
import { get } from "../net/api.js";

/** @import { Scroller } from "./scroller.js" */
/** @import { Timeline } from "./timeline.js" */
/** @import { Entry } from "./types.js" */

const pageSize = 150;

/**
 * Shows the end of a session, and earlier pages as the reader scrolls up to them.
 * @param {string} id
 * @param {Timeline} timeline
 * @param {Scroller} scroller
 * @param {AbortSignal} signal
 * @returns {Promise<number>} the number from which to follow the session
 */
export async function showHistory(id, timeline, scroller, signal) {
  let before = "";
  const more = button("Show earlier messages", load, "quiet");
  const top = h("div", "earlier", more);
  const nearness = new IntersectionObserver((sightings) => sightings.at(-1)?.isIntersecting && more.click(),
    { root: scroller.element, rootMargin: "400px" });
  signal.addEventListener("abort", () => nearness.disconnect());

  async function load() {
    /** @type {{ events: Entry[], next_before_journal_seq: number, done: boolean }} newest first */
    const page = await get(`v1/sessions/${id}/history?limit=${pageSize}${before}`, signal);
    const elements = await timeline.prepare(page.events.toReversed());
    before = `&before_journal_seq=${page.next_before_journal_seq}`;
    scroller.keepPlace(() => {
      timeline.prepend(elements);
      top.hidden = page.done;
    });
    // Observing anew reports the button again if a short page has left it in view.
    nearness.disconnect();
    nearness.observe(top);
    return page.events;
  }

  timeline.element.before(top);
  const [newest] = await load();
  return newest ? newest.journal_seq + 1 : 0;
}
