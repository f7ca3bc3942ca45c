import { Cell, coalesce, sleep } from "../lib/async.js";
import { randomID } from "../lib/format.js";
import { get, insist } from "../net/api.js";
import { visible } from "../net/link.js";

/** @import { Blocker, RelayEvent, RelayState } from "./types.js" */

/** @typedef {{ state: RelayState, events: RelayEvent[], blockers: Blocker[] }} Snapshot */

export const relays = "relay/v1/relays";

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
    return new Feed(id, path, await read(path, undefined, signal), signal);
  }

  /** Why the relay can no longer be read, such as its deletion. */
  failure = new Cell(/** @type {unknown} */ (undefined));

  /**
   * @param {string} id
   * @param {string} path
   * @param {Snapshot} first
   * @param {AbortSignal} signal
   */
  constructor(id, path, first, signal) {
    this.id = id;
    this.path = path;
    this.signal = signal;
    this.snapshot = new Cell(first);
    this.#poll();
  }

  async #poll() {
    while (!this.signal.aborted && !this.failure.value) {
      await sleep(1000, this.signal);
      if (visible.value) await this.refresh();
    }
  }

  refresh = coalesce(async () => {
    try {
      this.snapshot.value = await read(this.path, this.snapshot.value, this.signal);
    } catch (error) {
      this.failure.value = error;
    }
  });

  /** @param {(snapshot: Snapshot) => void} callback */
  watch(callback) {
    this.snapshot.watch(callback, this.signal);
  }

  /**
   * Does something as the owner, once, however often the request has to be sent.
   * @param {string} route
   * @param {object} [body]
   */
  async act(route, body) {
    const reply = await insist("POST", `${this.path}/${route}`, { body: { ...body, request_id: randomID() } });
    await this.refresh();
    return reply;
  }
}

/**
 * @param {string} path
 * @param {Snapshot | undefined} last
 * @param {AbortSignal} signal
 * @returns {Promise<Snapshot>}
 */
async function read(path, last, signal) {
  /** @type {RelayState} */
  const state = await get(`${path}/state`, signal);
  let cursor = last?.state.cursor ?? 0;
  if (last && state.cursor === cursor) return { ...last, state };
  let events = last?.events ?? [];
  while (cursor < state.cursor) {
    const page = await get(`${path}/messages?after=${cursor}&limit=1000`, signal);
    if (page.cursor <= cursor) break;
    events = events.concat(page.messages);
    cursor = page.cursor;
  }
  const { blockers } = await get(`${path}/contract-blockers`, signal);
  return { state: { ...state, cursor }, events, blockers };
}
