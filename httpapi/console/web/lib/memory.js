// What a tab keeps through a reload. Storage may be full or turned off; the page then works without it.

/**
 * @param {string} name
 * @returns {any}
 */
export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`turnlog.${name}`) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 */
export function remember(name, value) {
  try {
    sessionStorage.removeItem(`turnlog.${name}`);
    if (value) sessionStorage.setItem(`turnlog.${name}`, JSON.stringify(value));
  } catch {
    // The value still lives in the page.
  }
}
