import { get } from "../net/api.js";
import { gistOf, textOf } from "../session/blocks.js";
import { progressOf } from "../session/report.js";

/** @import { Entry, Report } from "../session/types.js" */

/**
 * One line on what a working session is at: its plan's task, or else the last thing that it stored. It reads a few events, and holds no stream.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function readDoing(id, signal) {
  /** @type {Report} */
  const { plan } = await get(`v1/sessions/${id}/agent`, signal);
  const { count, current } = progressOf(plan ?? []);
  if (current) return `${current} (${count})`;

  /** @type {{ events: Entry[] }} */
  const { events } = await get(`v1/sessions/${id}/history?limit=6`, signal);
  for (const { event } of events) {
    if (event.type === "TurnStarted") return event.message?.blocks?.length ? `Answering: ${textOf(event.message.blocks)}` : "Going on by itself";
    if (event.type === "GateOpened") return `Last call: ${event.gate.command ?? event.tool_name}`;
    if (event.type !== "StepDone") continue;
    const blocks = event.messages?.[0]?.blocks ?? [];
    const call = blocks.filter((block) => block.type === "tool_use").at(-1);
    return call ? `Last call: ${call.Name} ${gistOf(call.Input)}` : textOf(blocks);
  }
  return "";
}
