import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */

/**
 * A button that unfolds further controls. Tab and the arrow keys go through them; a choice, Escape or leaving folds them again.
 * @param {string} label
 * @param {...Child} items
 */
export function menu(label, ...items) {
  const list = h("div", { className: "menu-items", popover: "auto" }, ...items);
  const opener = h("button", { className: "icon-button", title: label, ariaLabel: label, popoverTargetElement: list }, icon("more"));
  const element = h("span", {}, opener, list);
  list.addEventListener("beforetoggle", () => {
    const { bottom, right } = opener.getBoundingClientRect();
    Object.assign(list.style, { top: `${bottom + 4}px`, right: `${innerWidth - right}px` });
  });
  // It folds before an item acts, so that a dialog gives the focus back to the button.
  list.addEventListener("click", () => {
    list.hidePopover();
    opener.focus();
  }, { capture: true });
  element.addEventListener("focusout", ({ relatedTarget }) => relatedTarget instanceof Node && !element.contains(relatedTarget) && list.hidePopover());
  element.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    list.showPopover();
    const controls = [...list.children].filter((child) => child instanceof HTMLElement);
    const at = controls.findIndex((control) => control === document.activeElement);
    controls.at((Math.max(at, step > 0 ? -1 : 0) + step) % controls.length)?.focus();
  };
  return element;
}
