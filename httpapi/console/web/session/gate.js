import { h } from "../lib/dom.js";
import { literal, randomID } from "../lib/format.js";
import { button, once } from "../lib/widgets.js";
import { isRefusal } from "../net/api.js";
import { can } from "../net/caller.js";
import { inputView } from "./blocks.js";
import { control } from "./control.js";
import { refreshGates } from "./sessions.js";

/** @import { GateField, OpenGate } from "./types.js" */

/** @typedef {(action: string, values?: Record<string, string>) => Promise<void>} Answer */

/** @type {Record<string, { label?: string, hint?: string, look?: string }>} */
const buttons = {
  "Approve": { look: "primary" },
  "Approve always for this workspace": { label: "Always approve", hint: "Approve this tool for the rest of this session" },
};

/**
 * An open gate, with the means to answer it.
 * @param {OpenGate} open
 */
export function gateCard({ session_id, gate, input }) {
  const { title, body, controls, schema } = gate.prompt;
  const fieldset = h("fieldset", "actions");
  // The second half of a double click could land on the next gate, once that has moved up.
  fieldset.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });

  /** @type {Answer} */
  async function answer(action, values) {
    fieldset.disabled = true;
    try {
      await control(session_id, `gates/${gate.id}`, { action, values }, randomID());
    } catch (error) {
      fieldset.disabled = false;
      throw isRefusal(error, "gate_not_found") ? new Error("This request was settled elsewhere before your answer arrived.") : error;
    } finally {
      refreshGates();
    }
  }

  const [question] = schema?.fields ?? [];
  const forClient = gate.kind === "turnlog.client_tool";
  if (!can("write")) fieldset.append(h("small", {}, "Answering needs write access."));
  else if (question && forClient) fieldset.append(...answerControls(question, (_, values) => answer("result", values)), button("Deny", () => answer("Deny")));
  else if (question) fieldset.append(...answerControls(question, answer));
  else fieldset.append(...controls.map((offer) => actionButton(offer, answer)));
  const heading = forClient ? "Waiting for the application to run a tool" : question ? "The agent asks" : "Approval needed";
  return h("section", { className: "gate", ariaLabel: title }, h("h3", {}, heading), ...promptView(body), forClient && inputView(input ?? {}), fieldset);
}

/**
 * @param {{ action: string, label: string }} offer
 * @param {Answer} answer
 */
function actionButton({ action, label }, answer) {
  const { label: shorter = label, hint = "", look } = buttons[action] ?? {};
  return Object.assign(button(shorter, () => answer(action), look), { title: hint });
}

/**
 * @param {GateField} question
 * @param {Answer} answer
 */
function answerControls({ name, label, options }, answer) {
  if (options) return options.map((option) => button(literal(option.label), () => answer("answer", { [name]: option.value })));
  const input = h("input", { required: true, ariaLabel: label, placeholder: "Your answer" });
  return [h("form", { className: "inline-form", onsubmit: once(() => answer("answer", { [name]: input.value })) },
    input, h("button", "button primary", "Answer"))];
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
