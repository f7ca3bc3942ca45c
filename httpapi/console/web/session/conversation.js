import { Cell } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button, complain, confirmed, emptyState, iconButton } from "../lib/widgets.js";
import { call, urlOf } from "../net/api.js";
import { can } from "../net/caller.js";
import { interest } from "../net/link.js";
import { heading, page } from "../shell/page.js";
import { changesPanel } from "./changes.js";
import { Composer } from "./composer.js";
import { control } from "./control.js";
import { demoTrials } from "./demo.js";
import { Follower } from "./follow.js";
import { gateCard } from "./gate.js";
import { readHistory, showHistory } from "./history.js";
import { post } from "./outbox.js";
import { Scroller } from "./scroller.js";
import { gates, stateNames, titleOf, track } from "./sessions.js";
import { gateList } from "./settled.js";
import { Timeline } from "./timeline.js";
import { unsent, waitingInput } from "./tray.js";

/** @import { Block, Row } from "./types.js" */

function missingPage() {
  return page("Session", [], emptyState("file", "No such session", "It was deleted, or the address is wrong.",
    h("a", { className: "button", href: "#/" }, "Start a session")));
}

/**
 * The page of one session.
 * @param {AbortSignal} left
 * @param {string} id
 */
export async function conversationPage(left, id) {
  const end = readHistory(id, left);
  end.catch(() => {}); // It is not awaited if the session is missing.
  const tracked = await track(id, left);
  if (!tracked.value) return missingPage();
  const row = new Cell(tracked.value);
  const deleted = new AbortController();
  const signal = AbortSignal.any([left, deleted.signal]);

  const timeline = new Timeline(id);
  const working = h("p", { className: "working", ariaHidden: "true" }, h("i"), h("i"), h("i"));
  const scroller = new Scroller(h("div", "column", timeline.element, openGates(id, signal), working), signal);
  const changes = changesPanel(row, signal);
  const element = page(titleOf(row.value), [changes.toggle, ...toolbar(row, signal)],
    h("div", "split", h("div", "talk", scroller.element, dock(row, timeline.turnOpen, () => scroller.toEnd(), signal)), changes.element));
  tracked.onChange((latest) => {
    if (latest) return void (row.value = latest);
    deleted.abort();
    fill(element, ...missingPage().childNodes);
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

/**
 * What stays below the conversation.
 * @param {Cell<Row>} row
 * @param {Cell<boolean>} turnOpen
 * @param {() => void} sent
 * @param {AbortSignal} signal
 */
function dock(row, turnOpen, sent, signal) {
  const { session_id: session, agent } = row.value;
  if (!can("write")) return h("div", "dock column", waitingInput(row, signal), h("p", "footnote", "You can read this session, but not write to it."));

  const send = (/** @type {Block[]} */ blocks) => {
    post({ session, blocks });
    sent();
  };
  const stop = button("Stop", () => control(session, "interrupt"), "stop");
  stop.prepend(icon("stop"));
  const resume = button("Run the waiting input", () => call("POST", `v1/sessions/${session}/restore`));
  const composer = new Composer({ name: session, placeholder: `Message ${agent}`, control: h("span", "actions", resume, stop), send });
  const offer = () => {
    const { state, live, waiting_inputs } = row.value;
    stop.hidden = state !== "running" && state !== "waiting_on_gate";
    // A turn that is open and does not run was cut off by a restart before its agent had the input.
    resume.hidden = live || !stop.hidden || (waiting_inputs === 0 && !turnOpen.value);
  };
  row.watch(offer, signal);
  turnOpen.onChange(offer, signal);
  return h("div", "dock column", waitingInput(row, signal), unsent(session, (blocks) => composer.insert(blocks), signal),
    agent === "demo" && demoTrials((text) => send([{ type: "text", Text: text }])), composer.element);
}
