import { Cell } from "../lib/async.js";
import { h } from "../lib/dom.js";
import { iconButton } from "../lib/widgets.js";

/** @import { Child } from "../lib/dom.js" */

/** The current page's name, for its bar and the tab's title. */
export const heading = new Cell("");

/** Whether the sidebar is open, on a screen too narrow to show it always. */
export const drawerOpen = new Cell(false);

heading.onChange((text) => {
  const shown = document.querySelector("main h1");
  if (shown) shown.textContent = text;
});

/**
 * A page: a bar with its name and tools, and its content.
 * @param {string} name
 * @param {Child[]} tools
 * @param {...Child} content
 */
export function page(name, tools, ...content) {
  const menu = iconButton("menu", "Show the sessions", () => (drawerOpen.value = true));
  menu.classList.add("menu");
  const element = h("div", "page", h("header", "bar", menu, h("h1", { dir: "auto" }, name), ...tools), ...content);
  // Keys scroll what has the focus, so a click in a column must give it that.
  for (const column of element.querySelectorAll(".scroll:not([tabindex])")) column.setAttribute("tabindex", "-1");
  return element;
}

/** What follows the ? in the page's address. */
export function addressQuery() {
  return new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
}

/**
 * Puts the page's state in its address, for a reload, a link and Back. The page is not opened anew.
 * @param {URLSearchParams} query
 */
export function setAddressQuery(query) {
  history.replaceState(history.state, "", location.hash.split("?", 1)[0] + (query.size > 0 ? `?${query}` : ""));
}
