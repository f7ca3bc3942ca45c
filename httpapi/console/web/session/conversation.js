import { Cell } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { closeDialogs, complain } from "../lib/widgets.js";
import { interest } from "../net/link.js";
import { addressQuery, heading, page } from "../shell/page.js";
import { changesPanel } from "./changes.js";
import { dock } from "./dock.js";
import { Follower } from "./follow.js";
import { markHit, offerLater, readAround } from "./found.js";
import { gateCard } from "./gate.js";
import { readHistory, showHistory } from "./history.js";
import { missingPage } from "./missing.js";
import { Scroller } from "./scroller.js";
import { gates, isBusy, titleOf, track } from "./sessions.js";
import { gateList } from "./settled.js";
import { Timeline } from "./timeline.js";
import { toolbar } from "./toolbar.js";

/**
 * The page of one session. It opens at its end or, with `?at=NUMBER&mark=WORD` in its address, at that event.
 * @param {AbortSignal} left
 * @param {string} id
 */
export async function conversationPage(left, id) {
  const query = addressQuery();
  const at = Number(query.get("at"));
  const first = at > 0 ? readAround(id, at, left) : readHistory(id, left);
  first.catch(() => {}); // It is not awaited if the session is missing.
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

  const next = await showHistory(id, await first, timeline, scroller, signal);
  signal.throwIfAborted();
  const hit = at > 0 && timeline.elementAt(at);
  if (hit) scroller.openAt(markHit(hit, query.getAll("mark")));
  signal.addEventListener("abort", () => (interest.value = "none"));
  row.watch((latest) => {
    heading.value = titleOf(latest);
    timeline.element.classList.toggle("busy", isBusy(latest));
    working.hidden = latest.state !== "running";
    interest.value = latest.state === "running" ? "running" : "idle";
  }, signal);
  const caughtUp = "detached" in (await first) ? offerLater(id, next, timeline, scroller, signal) : Promise.resolve(next);
  caughtUp.then((from) => new Follower(id, from, timeline).run(row, signal)).catch((error) => void (signal.aborted || complain(error)));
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
