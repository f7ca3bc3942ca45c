import { fill, h, list } from "../lib/dom.js";
import { age } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { button, iconButton } from "../lib/widgets.js";
import { caller, canStart, signOut } from "../net/caller.js";
import { sessions, showMore, stateView, titleOf } from "../session/sessions.js";
import { brand } from "./brand.js";
import { needed } from "./needs.js";
import { notifySwitch } from "./notify.js";
import { drawerOpen } from "./page.js";
import { switchTheme } from "./theme.js";

/** @import { Row } from "../session/types.js" */

export function sidebar() {
  const count = h("span", "count");
  needed.watch((number) => (count.textContent = number ? String(number) : ""));
  const element = h("aside", "sidebar",
    brand(),
    h("nav", { className: "places", ariaLabel: "Places" },
      canStart() && h("a", { href: "#/" }, icon("plus"), "New session"),
      h("a", { href: "#/sessions" }, icon("search"), caller.search ? "Search" : "All sessions"),
      h("a", { href: "#/inbox" }, icon("inbox"), "Inbox", count),
      h("a", { href: "#/activity" }, icon("pulse"), "Activity"),
      h("a", { href: "#/usage" }, icon("chart"), "Usage"),
      !caller.session_id && h("a", { href: "#/relays" }, icon("relay"), "Relays")),
    sessionList(),
    h("footer", {}, h("span", "who", caller.read_only ? "Read-only server" : caller.auth && `${caller.name} · ${caller.scope}`),
      notifySwitch(), iconButton("theme", "Switch between light and dark", switchTheme),
      caller.auth && iconButton("leave", "Sign out", signOut)));

  let revealed = "";
  function markCurrent() {
    const here = location.hash.replace(/^(#\/relays).*|\?.*/, "$1") || "#/";
    for (const link of element.querySelectorAll("a")) link.ariaCurrent = link.hash === here ? "page" : null;
    // Once for each address, so that the list does not move while its reader looks through it.
    const current = element.querySelector("[aria-current]");
    if (!current || here === revealed) return;
    current.scrollIntoView({ block: "nearest" });
    revealed = here;
  }
  addEventListener("hashchange", markCurrent);
  sessions.watch(markCurrent);
  element.onclick = ({ target }) => {
    if (target instanceof Element && target.closest("a")) drawerOpen.value = false;
  };
  return element;
}

function sessionList() {
  const links = h("div");
  const none = h("p", "footnote", "No sessions yet.");
  const more = button("Show more", showMore, "quiet");
  // A session keeps its link, which may have the focus or be marked as the current one.
  const show = list(links, (/** @type {string} */ id) => h("a", { href: `#/sessions/${id}` }));
  function draw() {
    const rows = sessions.value?.rows ?? [];
    show(rows.map((row) => row.session_id));
    links.querySelectorAll("a").forEach((link, i) => describe(link, rows[i]));
    none.hidden = sessions.value?.rows.length !== 0;
    more.hidden = !sessions.value?.more;
  }
  sessions.watch(draw);
  setInterval(draw, 30_000);
  return h("nav", { className: "sessions", ariaLabel: "Sessions" }, h("h2", {}, "Sessions"), links, none, more);
}

/**
 * @param {HTMLElement} link
 * @param {Row} row
 */
function describe(link, row) {
  const look = JSON.stringify([titleOf(row), row.agent, row.state, row.waiting_for_process, age(row.last_active_at)]);
  if (link.dataset.look === look) return;
  link.dataset.look = look;
  fill(link,
    h("span", { className: "title", dir: "auto" }, titleOf(row)), h("time", { dateTime: row.last_active_at }, age(row.last_active_at)),
    h("span", "detail", stateView(row), h("span", "agent", row.agent)));
}
