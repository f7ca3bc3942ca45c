import { backoff, Cell, sleep } from "../lib/async.js";
import { plainRefusal } from "../lib/words.js";

/** The server's root, which a proxy may have put under a path. */
const root = new URL("../../", import.meta.url);

/** A reply that takes longer to begin is taken for a dead network. */
const patience = 30_000;
/** An upload has as long again as it takes at this many bytes in a millisecond. */
const slowestUpload = 10;

/** The server's refusal of a request, in the session API's envelope or the relay's. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ error?: string | { code: string, message: string, retryable?: boolean }, message?: string }} body
   */
  constructor(status, { error, message }) {
    const body = typeof error === "object" ? error : { code: error, message, retryable: false };
    super(plainRefusal(body.code, body.message ?? `The server answered with status ${status}.`));
    this.status = status;
    this.code = body.code;
    this.retryable = body.retryable === true;
  }
}

/** Whether the server has turned this browser's sign-in down. */
export const signedOut = new Cell(false);

/** How many requests wait to be tried again. */
export const retrying = new Cell(0);

/** How far the server's clock is ahead of the browser's, to within a second. */
let lead = 0;

/** The time by the server's clock. */
export function serverNow() {
  return Date.now() + lead;
}

/** @param {string} path */
export function urlOf(path) {
  return new URL(path, root).href;
}

/**
 * @typedef {object} Options
 * @property {unknown} [body] a Blob is sent as it is, and anything else as JSON
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 */

/**
 * Makes one request, and gives its reply unless that is a {@link Refusal}.
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 */
export async function open(method, path, { body, headers, signal } = {}) {
  const late = new AbortController();
  const content = body instanceof Blob ? body : undefined;
  const timer = setTimeout(() => late.abort(), patience + (content?.size ?? 0) / slowestUpload);
  const response = await fetch(urlOf(path), {
    method,
    headers: { "Content-Type": content?.type ?? "application/json", ...headers },
    body: content ?? JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.any(signal ? [signal, late.signal] : [late.signal]),
  }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  }).finally(() => clearTimeout(timer));
  lead = Date.parse(response.headers.get("Date") ?? "") - Date.now() || lead;
  if (response.ok) return response;
  if (response.status === 401) signedOut.value = true;
  throw new Refusal(response.status, await response.json().catch(() => ({})));
}

/**
 * Makes one request, and gives the JSON of its reply.
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function call(method, path, options) {
  const response = await open(method, path, options);
  return response.status === 204 ? {} : response.json();
}

/**
 * Whether trying again can help: the network failed, or the server is away, stopping or busy.
 * A full queue (429) is left to the user, or its message would hold up those to other sessions.
 * @param {unknown} error
 */
export function isPassing(error) {
  return !(error instanceof Refusal) || [502, 503, 504].includes(error.status) || (error.status === 500 && error.retryable);
}

/**
 * Like {@link call}, but tries until the server answers. It is for requests that are safe to repeat.
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function insist(method, path, options = {}) {
  let failures = 0;
  try {
    for (;;) {
      try {
        return await call(method, path, options);
      } catch (error) {
        options.signal?.throwIfAborted();
        if (!isPassing(error)) throw error;
      }
      if (failures++ === 0) retrying.value++;
      await sleep(backoff(failures), options.signal);
    }
  } finally {
    if (failures > 0) retrying.value--;
  }
}

/**
 * @param {string} path
 * @param {AbortSignal} [signal]
 */
export function get(path, signal) {
  return insist("GET", path, { signal });
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export function isRefusal(error, code) {
  return error instanceof Refusal && error.code === code;
}
