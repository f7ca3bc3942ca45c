import { Cell, coalesce, sleep } from "../lib/async.js";
import { randomID } from "../lib/format.js";
import { get, insist, Refusal } from "../net/api.js";
import { visible } from "../net/link.js";

/** @import { OpenRecord, RelayEvent, RelayInfo, RelayState } from "./types.js" */

/** @typedef {{ state: RelayState, events: RelayEvent[], records: OpenRecord[] }} Snapshot events are the last page and all since */

export const relays = "relay/v1/relays";

const pageSize = 100;

/**
 * One relay, kept current by asking once a second. A stream would use up one of
 * the browser's few connections, and would not tell who has fallen idle.
 */
export class Feed {
  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  static async open(id, signal) {
    const path = `${relays}/${id}`;
    const [info, state] = await Promise.all([get(path, signal), get(`${path}/state`, signal)]);
    const [events, { records }] = await Promise.all([readBefore(path, state.cursor + 1, signal), get(`${path}/open-records`, signal)]);
    return new Feed(info, { state, events, records }, signal);
  }

  /** Why the relay can no longer be read, such as its deletion. */
  failure = new Cell(/** @type {unknown} */ (undefined));

  /** Whether the last poll failed in a way that the next may not. */
  stale = new Cell(false);

  /**
   * @param {RelayInfo} info
   * @param {Snapshot} first
   * @param {AbortSignal} signal
   */
  constructor(info, first, signal) {
    this.info = info;
    this.id = info.relay_id;
    this.path = `${relays}/${this.id}`;
    this.signal = signal;
    this.snapshot = new Cell(first);
    this.#poll();
  }

  get state() {
    return this.snapshot.value.state;
  }

  async #poll() {
    while (!this.signal.aborted && !this.failure.value) {
      await sleep(1000, this.signal);
      if (visible.value) await this.refresh();
    }
  }

  refresh = coalesce(async () => {
    try {
      this.snapshot.value = await readOn(this.path, this.snapshot.value, this.signal);
      this.stale.value = false;
    } catch (error) {
      if (error instanceof Refusal && [401, 403, 404].includes(error.status)) this.failure.value = error;
      else this.stale.value = true;
    }
  });

  /** @param {(snapshot: Snapshot) => void} callback */
  watch(callback) {
    this.snapshot.watch(callback, this.signal);
  }

  /** @param {number} seq */
  before(seq) {
    return readBefore(this.path, seq, this.signal);
  }

  /**
   * Does something as the owner, once, however often the request has to be sent.
   * @param {string} route
   * @param {object} [body]
   * @param {string} [key]
   */
  async act(route, body, key = randomID()) {
    const reply = await insist("POST", `${this.path}/${route}`, { body: { ...body, request_id: key } });
    await this.refresh();
    return reply;
  }
}

/**
 * @param {string} path
 * @param {number} seq
 * @param {AbortSignal} signal
 * @returns {Promise<RelayEvent[]>}
 */
async function readBefore(path, seq, signal) {
  return (await get(`${path}/messages?before=${seq}&limit=${pageSize}`, signal)).messages;
}

/**
 * The events and the records are read after the state, so they are never behind it.
 * @param {string} path
 * @param {Snapshot} last
 * @param {AbortSignal} signal
 * @returns {Promise<Snapshot>}
 */
async function readOn(path, last, signal) {
  /** @type {RelayState} */
  const state = await get(`${path}/state`, signal);
  if (state.cursor === last.state.cursor) return { ...last, state };
  let { events } = last;
  for (let more = true; more;) {
    const page = await get(`${path}/messages?after=${events.at(-1)?.seq}&limit=1000`, signal);
    [events, more] = [events.concat(page.messages), page.more];
  }
  const { records } = await get(`${path}/open-records`, signal);
  return { state, events, records };
}
