import { act, actButton, choices } from "../lib/act.js";
import { h } from "../lib/dom.js";
import { discardDrafts, draft } from "../lib/drafts.js";
import { literal } from "../lib/format.js";
import { steady } from "../lib/steady.js";
import { once, textInput } from "../lib/widgets.js";
import { isRefusal } from "../net/api.js";
import { can } from "../net/caller.js";
import { inputView } from "./blocks.js";
import { control } from "./control.js";
import { refreshGates } from "./sessions.js";
import { howSettled } from "./settled.js";

/** @import { GateField, OpenGate } from "./types.js" */

/** @typedef {(action: string, values?: Record<string, string>) => Promise<void>} Answer */

/** @type {Record<string, { label?: string, hint?: string, look?: string, doing: string }>} */
const buttons = {
  "Approve": { look: "primary", doing: "Approving…" },
  "Approve always for this workspace": { label: "Always approve", hint: "Approve this tool for the rest of this session", doing: "Approving always…" },
  "Deny": { doing: "Denying…" },
};

/**
 * An open gate, with the means to answer it.
 * @param {OpenGate} open
 */
export function gateCard(open) {
  const { session_id, gate, input } = open;
  const { title, body, controls, schema } = gate.prompt;

  /** @type {Answer} */
  const answer = (action, values) => act(gate.id, buttons[action]?.doing ?? "Sending your answer…", async (key) => {
    try {
      await control(session_id, `gates/${gate.id}`, { action, values }, key);
      discardDrafts(`gate.${gate.id}`);
    } catch (error) {
      throw isRefusal(error, "gate_not_found") ? new Error(`Your answer came too late. ${await howSettled(open)}`) : error;
    } finally {
      refreshGates();
    }
  });

  const [question] = schema?.fields ?? [];
  const forClient = gate.kind === "turnlog.client_tool";
  function offers() {
    if (!can("write")) {
      return [...(question?.options ?? []).map(({ label }) => h("span", "tag", literal(label))), h("small", {}, "Answering needs write access.")];
    }
    if (!question) return controls.map((offer) => actionButton(offer, answer));
    if (!forClient) return answerControls(gate.id, question, answer);
    return [...answerControls(gate.id, question, (_, values) => answer("result", values)), actButton("Deny", () => answer("Deny"))];
  }
  const heading = forClient ? "Waiting for the application to run a tool" : question ? "The agent asks" : "Approval needed";
  return h("section", { className: "gate", ariaLabel: title }, h("h3", {}, heading), ...promptView(body), forClient && inputView(input ?? {}),
    choices(gate.id, ...offers()));
}

/**
 * @param {{ action: string, label: string }} offer
 * @param {Answer} answer
 */
function actionButton({ action, label }, answer) {
  const { label: shorter = label, hint = "", look } = buttons[action] ?? {};
  return Object.assign(actButton(shorter, () => answer(action), look), { title: hint });
}

/**
 * @param {string} id of the gate
 * @param {GateField} question
 * @param {Answer} answer
 */
function answerControls(id, { name, label, options }, answer) {
  if (options) return options.map((option) => actButton(literal(option.label), () => answer("answer", { [name]: option.value })));
  const input = draft(`gate.${id}`, textInput("input", { ariaLabel: label, placeholder: "Your answer" }));
  return [h("form", { className: "inline-form", onsubmit: once(() => answer("answer", { [name]: input.value })) },
    input, steady(h("button", "button primary", "Answer")))];
}

/**
 * A prompt is plain text, which may end in a tool's input. That is laid out only
 * if parsing changes nothing in it, since the person approves what is shown.
 * @param {string} body
 */
function promptView(body) {
  const split = body.lastIndexOf("\n\n{");
  const json = body.slice(split + 2);
  try {
    const input = JSON.parse(json);
    if (split >= 0 && JSON.stringify(input) === json) return [h("p", "plain", literal(body.slice(0, split))), inputView(input)];
  } catch {
    // It has no input, or one that was cut.
  }
  return [h("p", "plain", literal(body))];
}
