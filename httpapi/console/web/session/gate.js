import { act, actButton, choices } from "../lib/act.js";
import { h } from "../lib/dom.js";
import { discardDrafts, draft } from "../lib/drafts.js";
import { literal } from "../lib/format.js";
import { steady, unasked } from "../lib/steady.js";
import { once, textInput } from "../lib/widgets.js";
import { isRefusal } from "../net/api.js";
import { can } from "../net/caller.js";
import { leftToStaff } from "./agents.js";
import { inputView } from "./blocks.js";
import { control } from "./control.js";
import { requestView } from "./request.js";
import { refreshGates } from "./sessions.js";
import { howSettled } from "./settled.js";

/** @import { GateField, OpenGate } from "./types.js" */

/** @typedef {(action: string, values?: Record<string, string>) => Promise<void>} Answer */

const always = "Approve always for this workspace";

/** @type {Record<string, string>} */
const doings = { Approve: "Approving…", [always]: "Approving always…", Deny: "Denying…" };

/**
 * An open gate, with the means to answer it.
 * @param {OpenGate} open
 */
export function gateCard(open) {
  const { session_id, gate, input } = open;
  const { title, schema } = gate.prompt;

  /** @type {Answer} */
  const answer = (action, values) => act(gate.id, doings[action] ?? "Sending your answer…", async (key) => {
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
    if (!question) return [...approvalControls(open, answer), denyForm(gate.id, answer)];
    if (!forClient) return answerControls(gate.id, question, answer);
    return [...answerControls(gate.id, question, (_, values) => answer("result", values)), actButton("Deny", () => answer("Deny"))];
  }
  const heading = forClient ? "Waiting for the application to run a tool" : question ? "The agent asks" : "Approval needed";
  return h("section", { className: "gate", ariaLabel: title }, h("h3", {}, heading),
    ...(question ? [h("p", "plain", literal(gate.prompt.body))] : requestView(open)), forClient && inputView(input ?? {}),
    unasked(choices(gate.id, ...offers())));
}

/**
 * The narrowest approval comes first. An end user gets none where only the staff may approve.
 * @param {OpenGate} open
 * @param {Answer} answer
 */
function approvalControls({ agent, gate: { command, pattern, rule, prompt } }, answer) {
  if (leftToStaff.has(agent)) return [h("small", {}, "Only the staff can approve this.")];
  const buttons = [actButton("Approve", () => answer("Approve"), "primary")];
  // No "always" would keep such a gate from coming again.
  if (rule) return [...buttons, h("small", {}, "You are asked each time, because of the rule ", h("code", {}, literal(rule)))];
  if (pattern) {
    const narrow = actButton("Always approve ", () => answer(always, { command: pattern }));
    narrow.title = "Approve commands like this for the rest of this session";
    narrow.append(h("code", {}, literal(pattern)));
    buttons.push(narrow);
  }
  if (prompt.controls.some(({ action }) => action === always)) {
    // A bare "always" would seem to be about the input that is shown.
    const broad = actButton(command ? "Always approve any command" : "Always approve this tool", () => answer(always), command ? "quiet" : "");
    broad.title = "Approve this tool, with any input, for the rest of this session";
    buttons.push(broad);
  }
  return buttons;
}

/**
 * @param {string} id of the gate
 * @param {Answer} answer
 */
function denyForm(id, answer) {
  const reason = draft(`gate.${id}.reason`, h("input", { ariaLabel: "Reason to deny", placeholder: "Reason to deny (optional)", dir: "auto", maxLength: 4000 }));
  const deny = () => answer("Deny", reason.value.trim() ? { reason: reason.value.trim() } : undefined);
  return h("form", { className: "inline-form deny", onsubmit: once(deny) }, reason, steady(h("button", "button", "Deny")));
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
