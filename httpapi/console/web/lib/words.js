// The API's words, as a person would say them.

/**
 * A size in the largest unit that it fills.
 * @param {number} bytes
 */
export function size(bytes) {
  const [unit, name] = bytes >= 1 << 20 ? [1 << 20, "MiB"] : bytes >= 1 << 10 ? [1 << 10, "KiB"] : [1, "bytes"];
  return `${Math.round((10 * bytes) / unit) / 10} ${name}`;
}

/** @type {Record<string, string>} */
const refusals = {
  session_not_found: "This session no longer exists.",
  input_not_found: "This message has already begun to run, or was withdrawn.",
  gate_action_invalid: "The agent does not take this answer.",
  queue_full: "Too many messages are waiting in this session. Try again when some have run.",
  unauthorized: "You are no longer signed in.",
  PAYLOAD_TOO_LARGE: "That text is too long. A relay takes 32 KiB at a time, which is about 5,000 words.",
  SESSION_NOT_ACTIVE: "The relay has moved on, and no longer takes that.",
  ALREADY_SETTLED: "Someone else has just settled that.",
};

/**
 * A refusal, which the API words for programmers.
 * @param {string | undefined} code
 * @param {string} message
 */
export function plainRefusal(code, message) {
  const limit = /body.* at most (\d+) bytes/.exec(message)?.[1];
  if (limit) return `This is too long: the server takes at most ${size(Number(limit))}.`;
  return refusals[code ?? ""] ?? message.replace(/^blocks\[\d+\]:? /, "").replace(/^\w+(?= (must|is) )/, (field) => field.replaceAll("_", " "));
}

const fence = /^\s*(`{3,}|~{3,})[^`]*$/;

/**
 * The first line of a text that has words, without the marks of a heading or a quotation. It is empty if there is none.
 * @param {string} text
 */
export function firstWords(text) {
  const lines = text.split("\n", 20).filter((line) => !fence.test(line));
  const words = lines.map((line) => line.trim().replace(/^(>\s+)+/, "").replace(/^#{1,6}(\s+|$)/, "").replace(/^`{3,}(.+?)`{3,}/, "$1")).find(Boolean);
  return [...(words ?? "").slice(0, 160)].slice(0, 80).join("");
}

/**
 * Whether a user's text has a code block or a table. Other text is shown as it was typed, since 2*3*4 and __init__ are no emphasis.
 * @param {string} text
 */
export function hasBlocks(text) {
  return text.split("\n").some((line) => fence.test(line) || (/^[\s|:-]+$/.test(line) && line.includes("|") && line.includes("-")));
}
