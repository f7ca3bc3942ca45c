// What differs between two versions of a text or a list, marked in place.

import { diff } from "../lib/diff.js";
import { h } from "../lib/dom.js";
import { literal, readable } from "../lib/format.js";

/** @import { Step } from "../lib/diff.js" */

const marks = /** @type {const} */ ({ kept: "span", added: "ins", removed: "del" });
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** How many new lines are tried as what an old one has become. */
const reach = 4;

/**
 * The lines of a text or the items of a list. A line that was edited shows once, with its words marked.
 * @param {unknown} now
 * @param {unknown} before
 */
export function markedLines(now, before) {
  const [current, old] = [now, before].map((value) => (Array.isArray(value) ? value.map(readable) : value === undefined ? [] : readable(value).split("\n")));
  return runs(diff(old, current), ({ fate }) => fate === "kept").flatMap((run) => (run[0].fate === "kept" ? run.map(mark) : replaced(run)));
}

/** @param {Step} step */
function mark({ line, fate }) {
  return h(marks[fate], {}, literal(line));
}

/**
 * Cuts steps into the runs that agree in a key.
 * @param {Step[]} steps
 * @param {(step: Step) => unknown} keyOf
 */
function runs(steps, keyOf) {
  /** @type {Step[][]} */
  const all = [];
  for (const step of steps) {
    const last = all.at(-1);
    if (last && keyOf(last[0]) === keyOf(step)) last.push(step);
    else all.push([step]);
  }
  return all;
}

/** @param {Step[]} run lines that went and came at one place */
function replaced(run) {
  const added = run.filter(({ fate }) => fate === "added");
  const shown = run.filter(({ fate }) => fate === "removed").flatMap((old) => {
    for (const [i, { line }] of added.slice(0, reach).entries()) {
      const edit = edited(old.line, line);
      if (edit) return [...added.splice(0, i + 1).slice(0, i).map(mark), edit];
    }
    return [mark(old)];
  });
  return [...shown, ...added.map(mark)];
}

/**
 * One line with the words that changed, unless less than half of it stayed.
 * @param {string} before
 * @param {string} after
 */
function edited(before, after) {
  const [old, now] = [before, after].map((line) => Array.from(segmenter.segment(line), ({ segment }) => segment));
  const steps = diff(old, now);
  const stayed = steps.reduce((sum, { line, fate }) => sum + (fate === "kept" ? line.length : 0), 0);
  if (4 * stayed < before.length + after.length) return undefined;
  return h("span", "edited", ...runs(steps, ({ fate }) => fate).map((run) => mark({ line: run.map(({ line }) => line).join(""), fate: run[0].fate })));
}

/**
 * The ids that are in both lists, but have changed their place among the others.
 * @param {string[]} now
 * @param {string[]} before
 */
export function moved(now, before) {
  const old = new Set(before);
  return new Set(diff(before, now).filter(({ line, fate }) => fate === "added" && old.has(line)).map(({ line }) => line));
}
