// A session that is opened at a search's hit. Only the events around the hit are read, however many follow.

import { h } from "../lib/dom.js";
import { button } from "../lib/widgets.js";
import { get } from "../net/api.js";
import { readHistory } from "./history.js";

/** @import { Scroller } from "./scroller.js" */
/** @import { Timeline } from "./timeline.js" */
/** @import { Entry } from "./types.js" */

/**
 * @param {string} id
 * @param {number} from
 * @param {number} limit
 * @param {AbortSignal} signal
 * @returns {Promise<{ events: Entry[], next_journal_seq: number, done: boolean }>}
 */
function readJournal(id, from, limit, signal) {
  return get(`v1/sessions/${id}/journal?from_journal_seq=${from}&limit=${limit}`, signal);
}

/**
 * A page of history that has an event and a few after it. It is detached if the session goes on beyond that.
 * @param {string} id
 * @param {number} number of the event
 * @param {AbortSignal} signal
 */
export async function readAround(id, number, signal) {
  const ahead = await readJournal(id, number, 50, signal);
  return ahead.done ? readHistory(id, signal) : { ...(await readHistory(id, signal, ahead.next_journal_seq)), detached: true };
}

/**
 * Offers the events after a detached page, until the reader has come to the session's end.
 * @param {string} id
 * @param {number} next the first number that the timeline lacks
 * @param {Timeline} timeline
 * @param {Scroller} scroller
 * @param {AbortSignal} signal
 * @returns {Promise<number>} the number from which to follow the session
 */
export function offerLater(id, next, timeline, scroller, signal) {
  return new Promise((resolve) => {
    const more = button("Show later messages", async () => {
      const page = await readJournal(id, next, 150, signal);
      next = page.next_journal_seq;
      scroller.stay();
      await timeline.append(page.events);
      if (!page.done) return;
      bottom.remove();
      timeline.element.classList.remove("detached");
      resolve(next);
    });
    const bottom = h("div", "later actions", more, h("a", { className: "button", href: `#/sessions/${id}` }, "Go to the latest"));
    timeline.element.classList.add("detached");
    timeline.element.after(bottom);
  });
}

/**
 * Marks a hit's words in the element of its event, unfolds what hides the first of them, and returns the place to show.
 * @param {Element} element
 * @param {string[]} words as the text has them
 */
export function markHit(element, words) {
  /** @type {Range[]} */
  const ranges = [];
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode()); ) {
    for (const word of words.filter(Boolean)) {
      for (let at = -1; ranges.length < 200 && (at = (text.nodeValue ?? "").indexOf(word, at + 1)) >= 0; ) {
        const range = new Range();
        range.setStart(text, at);
        range.setEnd(text, at + word.length);
        ranges.push(range);
      }
    }
  }
  element.classList.add("found");
  CSS.highlights?.set("found", new Highlight(...ranges));
  ranges[0]?.startContainer.parentElement?.closest("details")?.setAttribute("open", "");
  return ranges[0] ?? element;
}
