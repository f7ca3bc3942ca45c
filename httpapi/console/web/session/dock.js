import { act, actButton, choices } from "../lib/act.js";
import { h, list } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button } from "../lib/widgets.js";
import { call } from "../net/api.js";
import { can } from "../net/caller.js";
import { readAgents } from "./agents.js";
import { Composer } from "./composer.js";
import { control } from "./control.js";
import { demoTrials } from "./demo.js";
import { post } from "./outbox.js";
import { factsView, followReport, planView } from "./report.js";
import { gates } from "./sessions.js";
import { unsent, waitingInput } from "./tray.js";

/** @import { Cell } from "../lib/async.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Writing } from "./composer.js" */
/** @import { Timeline } from "./timeline.js" */
/** @import { Row } from "./types.js" */

/**
 * What stays below the conversation.
 * @param {Cell<Row>} row
 * @param {Timeline} timeline
 * @param {() => void} sent
 * @param {AbortSignal} signal
 */
export function dock(row, { turn, turnOpen }, sent, signal) {
  const { session_id: session, agent } = row.value;
  const described = readAgents(signal).then((agents) => agents.find(({ name }) => name === agent), () => undefined);
  const report = followReport(row, described.then((found) => !found || found.kind === "acp"), signal);
  const around = (/** @type {Child[]} */ ...parts) => h("div", "dock column", planView(report, signal), waitingInput(row, signal), ...parts, factsView(row, report, signal));
  if (!can("write")) return around(h("p", "footnote", "You can read this session, but not write to it."));

  const send = (/** @type {Writing} */ writing) => {
    post({ session, ...writing });
    sent();
  };
  const stop = h("span");
  const showStop = list(stop, (/** @type {string} */ id) => stopButton(session, id));
  const restore = () => call("POST", `v1/sessions/${session}/restore`);
  const resume = button("Run the waiting input", restore);
  const timedOut = h("div", "actions", h("small", {}, "Nobody answered the agent in time, so its request is denied."), button("Let the agent go on", restore));
  const composer = new Composer({ name: session, placeholder: `Message ${agent}`, control: h("span", "actions", resume, stop), send, signal });
  composer.writeTo(described);
  for (const cell of [row, turn, turnOpen, gates]) {
    cell.watch(() => {
      const { state, live, waiting_inputs } = row.value;
      const working = state === "running" || state === "waiting_on_gate";
      showStop(working && turn.value ? [turn.value] : []);
      // A turn that is open and does not run was cut off by a restart before its agent had the input.
      resume.hidden = live || working || (waiting_inputs === 0 && !turnOpen.value);
      timedOut.hidden = live || state !== "waiting_on_gate" || (gates.value?.some(({ session_id }) => session_id === session) ?? true);
    }, signal);
  }
  return around(timedOut, unsent(session, composer, signal), agent === "demo" && demoTrials((text) => send({ text })), composer.element);
}

/**
 * It names its turn, so however late or often the request arrives, it stops no other.
 * @param {string} session
 * @param {string} turn
 */
function stopButton(session, turn) {
  const stop = actButton("Stop", () => act(turn, "Stopping…", (key) => control(session, `interrupt?turn_id=${turn}`, undefined, key)), "stop");
  stop.prepend(icon("stop"));
  return choices(turn, stop);
}
