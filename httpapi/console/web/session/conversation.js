import { Cell } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { closeDialogs, complain, confirmed, iconButton } from "../lib/widgets.js";
import { call, urlOf } from "../net/api.js";
import { can } from "../net/caller.js";
import { interest } from "../net/link.js";
import { heading, page } from "../shell/page.js";
import { changesPanel } from "./changes.js";
import { dock } from "./dock.js";
import { Follower } from "./follow.js";
import { gateCard } from "./gate.js";
import { readHistory, showHistory } from "./history.js";
import { missingPage } from "./missing.js";
import { Scroller } from "./scroller.js";
import { gates, stateNames, titleOf, track } from "./sessions.js";
import { gateList } from "./settled.js";
import { Timeline } from "./timeline.js";

/** @import { Row } from "./types.js" */

/**
 * The page of one session.
 * @param {AbortSignal} left
 * @param {string} id
 */
export async function conversationPage(left, id) {
  const end = readHistory(id, left);
  end.catch(() => {}); // It is not awaited if the session is missing.
  const tracked = await track(id, left);
  if (!tracked.value) return missingPage(id);
  const row = new Cell(tracked.value);
  const deleted = new AbortController();
  const signal = AbortSignal.any([left, deleted.signal]);

  const timeline = new Timeline(id);
  const working = h("p", { className: "working", ariaHidden: "true" }, h("i"), h("i"), h("i"));
  const scroller = new Scroller(h("div", "column", timeline.element, openGates(id, signal), working), signal);
  const changes = changesPanel(row, signal);
  const element = page(titleOf(row.value), [changes.toggle, ...toolbar(row, signal)],
    h("div", "split", h("div", "talk", scroller.element, dock(row, timeline, () => scroller.toEnd(), signal)), changes.element));
  tracked.onChange((latest) => {
    if (latest) return void (row.value = latest);
    deleted.abort();
    closeDialogs();
    fill(element, ...missingPage(id).childNodes);
    heading.value = "No such session";
  }, signal);

  const next = await showHistory(id, await end, timeline, scroller, signal);
  signal.throwIfAborted();
  signal.addEventListener("abort", () => (interest.value = "none"));
  row.watch((latest) => {
    heading.value = titleOf(latest);
    working.hidden = latest.state !== "running";
    interest.value = latest.state === "running" ? "running" : "idle";
  }, signal);
  new Follower(id, next, timeline).run(row, signal).catch((error) => void (signal.aborted || complain(error)));
  return element;
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
function openGates(id, signal) {
  const element = h("div", { className: "gates", ariaLive: "polite" });
  const show = gateList(element, gateCard);
  gates.watch((all) => show(all?.filter((gate) => gate.session_id === id) ?? []), signal);
  return element;
}

/**
 * @param {Cell<Row>} row
 * @param {AbortSignal} signal
 */
function toolbar(row, signal) {
  const path = `v1/sessions/${row.value.session_id}`;
  const state = h("span");
  row.watch((latest) => Object.assign(state, { className: `state ${latest.state}`, textContent: stateNames[latest.state] }), signal);

  async function remove() {
    if (!(await confirmed("Delete this session?", `“${titleOf(row.value)}” and its whole history will be gone for good.`, "Delete"))) return;
    await call("DELETE", path);
    location.hash = "#/";
  }

  const download = { className: "icon-button", title: "Download as Markdown", ariaLabel: "Download as Markdown", download: `${row.value.session_id}.md` };
  return [
    h("span", "tag wide-only", row.value.agent), state,
    h("a", { ...download, href: urlOf(`${path}/export?format=markdown`) }, icon("download")),
    can("admin") && iconButton("trash", "Delete the session", remove),
  ];
}
