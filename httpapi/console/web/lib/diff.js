/** @typedef {{ line: string, fate: "kept" | "added" | "removed" }} Step */

/** Comparing takes a table of one side's lines by the other's. Past this size, they count as all replaced. */
const maxCells = 4 << 20;

/**
 * The steps from one list of lines to another, in order, keeping as many as can be kept.
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Step[]}
 */
export function diff(before, after) {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [old, now] = [before, after].map((lines) => lines.slice(head, lines.length - tail));
  const middle = old.length * now.length > maxCells ? [...all(old, "removed"), ...all(now, "added")] : align(old, now);
  return [...all(after.slice(0, head), "kept"), ...middle, ...all(after.slice(after.length - tail), "kept")];
}

/**
 * @param {string[]} lines
 * @param {Step["fate"]} fate
 */
function all(lines, fate) {
  return lines.map((line) => ({ line, fate }));
}

/**
 * @param {string[]} old
 * @param {string[]} now
 */
function align(old, now) {
  // common[i][j] is how many lines can be kept from old[i] and now[j] on.
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {Step[]} */
  const steps = [];
  let [i, j] = [0, 0];
  while (i < old.length && j < now.length) {
    const fate = old[i] === now[j] ? "kept" : common[i + 1][j] >= common[i][j + 1] ? "removed" : "added";
    steps.push({ line: fate === "removed" ? old[i] : now[j], fate });
    if (fate !== "added") i++;
    if (fate !== "removed") j++;
  }
  return [...steps, ...all(old.slice(i), "removed"), ...all(now.slice(j), "added")];
}
