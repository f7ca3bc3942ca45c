import { open } from "./api.js";

/** @typedef {{ event: string, id: string, data: string }} Frame */

/** The server pings every 15 s, so a stream that is silent for this long is dead. */
const silence = 40_000;

/**
 * Reads one of the server's event streams. It yields no frames once it is
 * subscribed, and then those of each read. EventSource would not do: it hides
 * the reply's status and the pings, and so cannot tell a quiet stream from a dead one.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {number} [duration] after which to end it, counted from its first bytes
 * @returns {AsyncGenerator<Frame[]>}
 */
export async function* frames(path, signal, duration) {
  const hangUp = new AbortController();
  const response = await open("GET", path, { signal: AbortSignal.any([signal, hangUp.signal]) });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let ending = 0;
  try {
    yield [];
    for (let rest = ""; ; ) {
      const timer = setTimeout(() => hangUp.abort(), silence);
      const { value, done } = await reader.read().finally(() => clearTimeout(timer));
      if (done) return;
      if (duration) ending ||= setTimeout(() => reader.cancel().catch(() => {}), duration);
      const blocks = (rest + value).split("\n\n");
      rest = blocks.pop() ?? "";
      const batch = blocks.map(parse).filter((frame) => frame.data);
      if (batch.length > 0) yield batch;
    }
  } finally {
    hangUp.abort();
  }
}

/**
 * The server writes each field once, on one line.
 * @param {string} block
 * @returns {Frame}
 */
function parse(block) {
  const fields = block.split("\n").map((line) => [line.slice(0, line.indexOf(": ")), line.slice(line.indexOf(": ") + 2)]);
  return { event: "", id: "", data: "", ...Object.fromEntries(fields) };
}
