// What a gate asks for. The person approves what is shown, so all of it is there, and no character hides.

import { editView } from "../code/diff.js";
import { h } from "../lib/dom.js";
import { literal, literalCommand } from "../lib/format.js";
import { box, entriesOf, fold, inputView } from "./blocks.js";
import { inFolder } from "./sessions.js";

/** @import { OpenGate } from "./types.js" */

/** A prompt that is cut ends in a mark, which is shorter than this. */
const cutMarkLength = 40;

/** @param {OpenGate} open */
export function requestView({ session_id, gate: { prompt, command, diffs = [] }, input: whole }) {
  const { summary, input, raw } = readPrompt(prompt.body, whole);
  const others = entriesOf(input).filter(([, value]) => value !== command);
  const details = input !== undefined && (command === undefined ? inputView(input) : others.length > 0 && inputView(Object.fromEntries(others)));
  const rest = raw ? box(literal(raw)) : details;
  const folded = rest && diffs.length > 0 && !diffs.some(({ truncated }) => truncated);
  const repeats = summary.replace(/^`(.*)`$/s, "$1") === command || diffs.some(({ path }) => path === summary);
  return [
    !repeats && h("p", "plain", literal(summary)),
    command !== undefined && h("pre", "command", literalCommand(command)),
    ...diffs.map((edit) => editView({ ...edit, path: inFolder(session_id, edit.path) })),
    folded ? fold("The tool's input", rest) : rest,
  ];
}

/**
 * A prompt is plain text, which may end in a tool's input. That is laid out only if parsing changes nothing in it.
 * @param {string} body
 * @param {unknown} whole the call's input, of which the prompt may have only the start
 * @returns {{ summary: string, input?: unknown, raw?: string }} raw is the input's text, if it is not laid out
 */
function readPrompt(body, whole) {
  const split = body.lastIndexOf("\n\n{");
  if (split < 0 || entriesOf(whole).length === 0) return { summary: body };
  const [summary, json] = [body.slice(0, split), body.slice(split + 2)];
  const again = JSON.stringify(whole);
  const fits = again === json || (json.length > 1000 && again.length > json.length && again.startsWith(json.slice(0, -cutMarkLength)));
  return fits ? { summary, input: whole } : { summary, raw: json };
}
