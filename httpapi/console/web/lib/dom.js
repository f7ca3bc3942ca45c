/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Makes an element. Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [properties] a string is the class
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * Returns a function that shows a list in a container. An item is drawn again
 * only when it has changed, so focus, selection and half-typed text survive.
 * @template T
 * @param {Element} container
 * @param {(item: T) => Element} draw
 * @param {(item: T) => unknown} [keyOf] equal for items that look the same
 */
export function list(container, draw, keyOf = JSON.stringify) {
  /** @type {Map<unknown, Element>} */
  let shown = new Map();
  return (/** @type {readonly T[]} */ items) => {
    const next = new Map(items.map((item) => [keyOf(item), shown.get(keyOf(item)) ?? draw(item)]));
    const focused = document.activeElement;
    for (const [key, element] of shown) if (!next.has(key)) element.remove();
    let place = container.firstElementChild;
    for (const element of next.values()) {
      if (element === place) place = place.nextElementSibling;
      else container.insertBefore(element, place);
    }
    // Moving an element takes the focus from it.
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
    shown = next;
  };
}

/**
 * Like {@link list}, for one item.
 * @template T
 * @param {Element} container
 * @param {(item: T) => Element} draw
 */
export function single(container, draw) {
  const show = list(container, draw);
  return (/** @type {T} */ item) => show([item]);
}
