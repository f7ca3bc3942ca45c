// Small preferences that the browser keeps. What the user writes belongs in drafts.js.
// Storage may be full or turned off; the page then works without it.

/** @typedef {"sessionStorage" | "localStorage"} Place for this tab, or for all and for good */

/**
 * @param {string} name
 * @param {Place} [place]
 * @returns {any}
 */
export function recall(name, place = "sessionStorage") {
  try {
    return JSON.parse(window[place].getItem(`turnlog.${name}`) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 * @param {Place} [place]
 */
export function remember(name, value, place = "sessionStorage") {
  try {
    if (value) window[place].setItem(`turnlog.${name}`, JSON.stringify(value));
    else window[place].removeItem(`turnlog.${name}`);
  } catch {
    // The value still lives in the page.
  }
}
