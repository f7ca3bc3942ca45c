// The step from a plan to work: starting the hosted seats, and what each has done since.

import { BranchView } from "../code/diff.js";
import { actButton } from "../lib/act.js";
import { sleep } from "../lib/async.js";
import { fill, h, list, single } from "../lib/dom.js";
import { literal, plural } from "../lib/format.js";
import { messageOf } from "../lib/widgets.js";
import { get } from "../net/api.js";
import { can } from "../net/caller.js";
import { visible } from "../net/link.js";
import { sessions, stateNames } from "../session/sessions.js";

/** @import { Feed } from "./feed.js" */
/** @import { Work } from "./types.js" */

/** Each reading runs git on the server, so two are at least this many milliseconds apart. */
const pause = 2000;

/** @type {Record<string, string>} */
const states = { ...stateNames, deleted: "Deleted", unknown: "Unknown" };

/** @param {Feed} feed */
export function workPanel(feed) {
  const [offer, cards, problem] = [h("div"), h("div"), h("p", { className: "problem", role: "alert" })];
  const element = h("section", "work", h("h2", {}, "Work"), offer, cards, problem);
  const showOffer = list(offer, (/** @type {string[]} */ roles) => h("div", "offer",
    h("p", {}, `Starting gives ${roles.join(" and ")} ${roles.length > 1 ? "their handoffs" : "its handoff"} to build.`),
    actButton("Start the work", () => feed.act("start"), "primary")));

  /** @type {Map<string, ReturnType<typeof workCard>>} by role */
  const shown = new Map();
  let started = 0;
  let changed = false;
  feed.watch(({ state }) => {
    const waiting = state.participants.filter((who) => who.agent && !who.started).map((who) => who.role);
    const offered = can("write") && state.status === "ready" && waiting.length > 0;
    showOffer(offered ? [waiting] : []);
    started = state.participants.filter((who) => who.started).length;
    element.hidden = !offered && started === 0;
  });
  sessions.onChange(() => (changed = true), feed.signal);

  async function read() {
    /** @type {{ sessions: Work[] }} */
    const reply = await get(`${feed.path}/work`, feed.signal);
    for (const work of reply.sessions) {
      const card = shown.get(work.role) ?? workCard(work.session_id, feed.signal);
      if (!shown.has(work.role)) cards.append(card.element);
      shown.set(work.role, card);
      card.show(work);
    }
    fill(problem);
    changed ||= reply.sessions.some(({ state }) => state === "running"); // A tool changes files without an event.
  }
  async function follow() {
    for (; !feed.signal.aborted && !feed.failure.value; await sleep(shown.size < started || started === 0 ? pause / 4 : pause, feed.signal)) {
      if (!visible.value || started === 0 || (!changed && shown.size >= started)) continue;
      changed = false;
      await read().catch((error) => {
        changed = true;
        fill(problem, messageOf(error));
      });
    }
  }
  follow();
  return element;
}

/**
 * One started session. Its diff is read only while that is unfolded.
 * @param {string} session
 * @param {AbortSignal} signal
 */
function workCard(session, signal) {
  const [facts, count, problem, view] = [h("div"), h("b"), h("p", "problem"), new BranchView()];
  const showFacts = single(facts, workFacts);
  const changes = h("details", { className: "tool", ontoggle: readDiff }, h("summary", {}, count), h("div", "tool-body", problem, view.element));
  async function readDiff() {
    if (!changes.open || changes.hidden) return;
    await get(`v1/sessions/${session}/diff`, signal).then((diff) => {
      fill(problem);
      view.show(diff);
    }, (error) => fill(problem, messageOf(error)));
  }
  return {
    element: h("div", "builder", facts, changes),
    show(/** @type {Work} */ work) {
      showFacts(work);
      changes.hidden = work.files.length === 0;
      count.textContent = `Changes of ${work.role}: ${plural(work.files.length, "file")}`;
      readDiff();
    },
  };
}

/** @param {Work} work */
function workFacts({ role, agent, session_id, state, branch, files, problem }) {
  const gone = state === "deleted";
  const strays = files.filter(({ belongs_to }) => belongs_to);
  return h("div", "builder-facts",
    h("header", {}, h("b", {}, role), h("span", `state ${state}`, states[state]), h("span", "spacer"),
      !gone && h("a", { href: `#/sessions/${session_id}` }, `${agent} session`)),
    branch ? h("small", {}, files.length > 0 || problem ? "On " : "No changes yet on ", h("code", {}, literal(branch)))
      : !gone && h("small", {}, "It has no worktree of its own, so its changes are not known."),
    problem && h("p", "problem", `Its changes could not be read: ${problem}`),
    strays.length > 0 && h("div", "strays", `The contract gave ${strays.length > 1 ? "these files" : "this file"} to ${strays[0].belongs_to}:`,
      h("ul", {}, ...strays.map(({ path, old_path }) => h("li", {}, h("code", {}, literal(old_path ? `${old_path} → ${path}` : path)))))));
}
