import { backoff, Cell, sleep } from "../lib/async.js";
import { get, isPassing, Refusal } from "../net/api.js";
import { slot, visible } from "../net/link.js";
import { frames } from "../net/stream.js";

/** @import { Timeline } from "./timeline.js" */
/** @import { Entry, Row } from "./types.js" */

/** A tab without a slot looks at a running session's stream for this long, once a second. */
const glance = 80;

/**
 * Brings a timeline each event of a session once, in order. The cursor is all that it keeps,
 * so it can change between three ways of reading at any moment, as it can reconnect:
 *
 * - with a slot, it holds the session's stream;
 * - without one, it glances at the stream while the session runs in view;
 * - otherwise it reads the journal when the session's row says that there is more.
 */
export class Follower {
  #path;
  #next;
  #timeline;
  /** False once the server has refused a stream, as a read-only one does. */
  #streams = true;

  /**
   * @param {string} id
   * @param {number} next the first number that the timeline lacks
   * @param {Timeline} timeline
   */
  constructor(id, next, timeline) {
    this.#path = `v1/sessions/${id}`;
    this.#next = next;
    this.#timeline = timeline;
  }

  /**
   * Runs until the signal aborts, or the server refuses the journal.
   * @param {Cell<Row>} row
   * @param {AbortSignal} signal
   */
  async run(row, signal) {
    const way = new Cell("read");
    for (const cell of [slot, visible, row]) {
      cell.watch(() => (way.value = slot.value ? "hold" : visible.value && row.value.state === "running" ? "glance" : "read"), signal);
    }
    for (let failures = 0; !signal.aborted; ) {
      const round = new AbortController();
      const until = AbortSignal.any([signal, round.signal]);
      way.onChange(() => round.abort(), until);
      try {
        await (way.value === "read" || !this.#streams ? this.#read(row, until) : this.#stream(way.value === "glance", until));
        failures = 0;
      } catch (error) {
        if (error instanceof Refusal && !isPassing(error)) this.#refused(error);
        await sleep(backoff(failures++), until);
      } finally {
        round.abort();
      }
    }
  }

  /** @param {Refusal} refusal */
  #refused(refusal) {
    // The cursor is past the end: the store was replaced by an older copy, so what is shown is wrong.
    if (refusal.code === "invalid_parameter") location.reload();
    else if (this.#streams) this.#streams = false;
    else throw refusal;
  }

  /**
   * @param {boolean} briefly
   * @param {AbortSignal} until
   */
  async #stream(briefly, until) {
    this.#timeline.expectRetelling();
    for await (const batch of frames(`${this.#path}/events?from_journal_seq=${this.#next}`, until, briefly ? glance : undefined)) {
      await this.#timeline.append(batch.map(({ event, id, data }) => {
        if (event !== "enduring") return JSON.parse(data);
        this.#next = Number(id) + 1;
        return { journal_seq: Number(id), event: JSON.parse(data).event };
      }));
    }
    await sleep(briefly ? 1000 - glance : backoff(1), until);
  }

  /**
   * @param {Cell<Row>} row
   * @param {AbortSignal} until
   */
  async #read(row, until) {
    await row.reaches(({ last_journal_seq }) => last_journal_seq >= this.#next, until);
    /** @type {{ events: Entry[], next_journal_seq: number }} */
    const page = await get(`${this.#path}/journal?from_journal_seq=${this.#next}&limit=500`, until);
    this.#next = page.next_journal_seq;
    await this.#timeline.append(page.events);
    if (page.events.length === 0) await sleep(1000, until);
  }
}
