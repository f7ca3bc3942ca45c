import { h } from "../lib/dom.js";
import { focusPage } from "../lib/focus.js";
import { retrying } from "../net/api.js";
import { link } from "../net/link.js";
import { onKey } from "./keys.js";
import { needed } from "./needs.js";
import { drawerOpen, heading } from "./page.js";
import { route } from "./router.js";
import { sidebar } from "./sidebar.js";

/** What a signed-in user sees: the sidebar and the current page. */
export function shell() {
  const main = h("main", { tabIndex: -1 });
  const side = sidebar();
  const element = h("div", "shell",
    h("button", { className: "button skip", onclick: focusPage }, "Skip to the page"),
    side, h("div", { className: "backdrop", onclick: () => (drawerOpen.value = false) }), main);

  drawerOpen.onChange((open) => {
    element.classList.toggle("drawer-open", open);
    main.inert = open;
    /** @type {HTMLElement | null} */ (open ? side.querySelector("a") : main.querySelector(".menu"))?.focus();
  });
  matchMedia("(width < 760px)").onchange = () => (drawerOpen.value = false);
  for (const cell of [needed, heading]) {
    cell.watch(() => {
      const count = needed.value;
      document.title = `${count ? `(${count}) ` : ""}${heading.value ? `${heading.value} · ` : ""}Turnlog`;
      element.classList.toggle("needed", count > 0);
    });
  }
  addEventListener("keydown", onKey);
  route(main);
  return element;
}

/** Says so while the server cannot be reached. */
export function connectionNotice() {
  const element = h("p", { className: "connection", role: "status" });
  for (const cell of [link, retrying]) {
    cell.watch(() => (element.textContent = link.value === "offline" || retrying.value > 0 ? "Reconnecting…" : ""));
  }
  return element;
}
