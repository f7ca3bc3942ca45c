import { h } from "./dom.js";

/**
 * A count with its noun.
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * How long ago, in a few characters.
 * @param {string} time
 */
export function age(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h`;
  return day.format(new Date(time));
}

const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const hour = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

/**
 * The time of day, with the date unless it is today.
 * @param {string} time
 */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return h("time", { dateTime: time }, today ? hour.format(date) : `${day.format(date)}, ${hour.format(date)}`);
}

/**
 * A value as people read it: a string as it is, anything else as indented JSON.
 * @param {unknown} value
 */
export function readable(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/**
 * Spells out the characters that would reorder a text or hide in it, for where a person must see exactly what it says.
 * Joiners and the mark of an emoji stay after a character beyond ASCII, since emoji and several scripts need them.
 * @param {string} text
 */
export function literal(text) {
  return text.replace(/(?![\t\n]|\r\n|(?<=[^\p{ASCII}\p{Z}\p{Cf}])(?:\p{Join_Control}|(?<!\ufe0f)\ufe0f))[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{DI}]/gu, spell);
}

/**
 * Like {@link literal}, and also for what only looks like a space or a line's end. To a shell, a # after it starts no comment.
 * @param {string} command
 */
export function literalCommand(command) {
  return literal(command).replace(/(?! )[\p{Zs}\r\u2800]/gu, spell);
}

/** @param {string} character */
function spell(character) {
  return `\\u{${character.codePointAt(0)?.toString(16)}}`;
}

/** A random id. crypto.randomUUID is missing from pages served over plain HTTP. */
export function randomID() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const fewDigits = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const cents = new Intl.NumberFormat(undefined, { style: "currency", currency: "USD" });
const fractions = new Intl.NumberFormat(undefined, { style: "currency", currency: "USD", maximumSignificantDigits: 2 });

/** @param {number} count */
export function compact(count) {
  return fewDigits.format(count);
}

/**
 * An amount that is not nothing never reads as nothing.
 * @param {number} amount
 */
export function dollars(amount) {
  return (amount > 0 && amount < 0.01 ? fractions : cents).format(amount);
}

/**
 * Tokens and cost, as far as they are known.
 * @param {{ input_tokens?: number, output_tokens?: number, cost?: number }} usage
 */
export function spent({ input_tokens = 0, output_tokens = 0, cost }) {
  const tokens = input_tokens + output_tokens;
  return [tokens > 0 && `${compact(tokens)} tokens`, cost !== undefined && dollars(cost)].filter(Boolean).join(" · ");
}
