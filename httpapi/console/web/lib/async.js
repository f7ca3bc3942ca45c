/**
 * Waits for a time, or until the signal aborts.
 * @param {number} ms
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(done, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", done);
    function done() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", done);
      resolve();
    }
  });
}

/**
 * How long to wait before trying again: soon at first, then every two seconds or so.
 * @param {number} failures
 */
export function backoff(failures) {
  return Math.min(125 * 2 ** failures, 2000) * (0.75 + Math.random() / 2);
}

/**
 * Returns a trigger for a task. Runs never overlap, and one always starts after the last trigger, whose promise waits for it.
 * @param {() => Promise<void>} task
 */
export function coalesce(task) {
  let running = false;
  let wanted = false;
  let done = Promise.resolve();
  async function run() {
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  }
  return () => {
    wanted = true;
    return running ? done : (done = run());
  };
}

/**
 * A value that can be watched.
 * @template T
 */
export class Cell {
  #changes = new EventTarget();
  #value;

  /** @param {T} value */
  constructor(value) {
    this.#value = value;
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    if (value === this.#value) return;
    this.#value = value;
    this.#changes.dispatchEvent(new Event("change"));
  }

  /**
   * Calls back after each change, until the signal aborts.
   * @param {(value: T) => void} callback
   * @param {AbortSignal} [signal]
   */
  onChange(callback, signal) {
    this.#changes.addEventListener("change", () => callback(this.#value), { signal });
  }

  /**
   * Like {@link onChange}, but also calls back now.
   * @param {(value: T) => void} callback
   * @param {AbortSignal} [signal]
   */
  watch(callback, signal) {
    this.onChange(callback, signal);
    callback(this.#value);
  }

  /**
   * Waits until the value passes a test, or the signal aborts.
   * @param {(value: T) => boolean} test
   * @param {AbortSignal} signal
   * @returns {Promise<unknown>}
   */
  reaches(test, signal) {
    return new Promise((resolve) => {
      signal.addEventListener("abort", resolve);
      this.watch((value) => (test(value) || signal.aborted) && resolve(value), signal);
    });
  }
}
