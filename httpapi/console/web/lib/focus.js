// When what has the focus is removed or hidden, the focus stays where the work is. It never
// goes to a button, so a second Enter does nothing that the user did not choose.

/** @type {{ element: Element, index: number }[]} the focused element and its ancestors, each with the place of the one before */
let trail = [];

/** Where the focus belongs on the current page. */
export function focusPage() {
  const home = document.querySelector("main [autofocus]") ?? document.querySelector("main .scroll") ?? document.querySelector("main");
  if (home instanceof HTMLElement) home.focus({ preventScroll: true });
}

/** Looks after the focus for the life of the page. */
export function keepFocus() {
  addEventListener("pointerdown", () => (trail = []));
  addEventListener("focusin", () => {
    trail = [];
    for (let element = document.activeElement, index = 0; element; element = element.parentElement) {
      trail.push({ element, index });
      index = [...(element.parentElement?.children ?? [])].indexOf(element);
    }
  });
  new MutationObserver(rescue).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });
}

function rescue() {
  const home = trail.find(({ element }) => isShown(element));
  if (!home || home === trail[0] || ![document.body, trail[0].element].includes(document.activeElement ?? document.body)) return;
  trail = [];
  const children = [...home.element.children];
  for (const selector of [".choices:not(.decided)", "a[href]"]) {
    const within = (/** @type {Element[]} */ parts) => parts.flatMap((part) => [...part.querySelectorAll(selector)]).filter(isShown);
    const near = within(children.slice(home.index)).at(0) ?? within(children.slice(0, home.index)).at(-1);
    if (near instanceof HTMLElement) return near.focus({ preventScroll: true });
  }
  focusPage();
}

/** @param {Element} element */
function isShown(element) {
  return element.isConnected && !element.closest("[hidden]");
}
