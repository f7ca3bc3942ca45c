import { draft, sendDraft } from "../lib/drafts.js";
import { h } from "../lib/dom.js";
import { submitOnEnter } from "../lib/keyboard.js";
import { confirmed, once, textInput } from "../lib/widgets.js";
import { signatures } from "./status.js";

/** @import { Feed } from "./feed.js" */

/** @param {Feed} feed */
export function interventionForm(feed) {
  const { roles } = feed.info;
  const to = draft(`relay.${feed.id}.to`,
    h("select", { ariaLabel: "Who must respond" }, h("option", { value: "" }, "Both agents"), ...roles.map((role) => h("option", {}, role))));
  const text = draft(`relay.${feed.id}.intervention`,
    textInput("textarea", { rows: 1, ariaLabel: "Intervention", placeholder: "Step in. Approval waits until they respond." }));
  const send = h("button", "button primary", "Intervene");
  const cost = h("small");
  submitOnEnter(text);

  async function submit() {
    const voided = signatures(feed.state);
    if (voided && !(await confirmed("Undo what they agreed?", `Any intervention voids ${voided}. The agents must respond, and then review again.`, "Intervene"))) return;
    await sendDraft(text, (body, key) => feed.act("interventions", { to: to.value ? [to.value] : roles, body }, key));
  }
  const element = h("div", "dock column", h("form", { className: "composer", onsubmit: once(submit) }, text,
    h("div", "composer-bar", cost, h("span", "spacer"), h("label", "agent-choice", "To", to), send)));

  feed.watch(({ state }) => {
    const voided = signatures(state);
    send.disabled = state.status === "ready" || state.status === "closed" || state.full;
    element.hidden = send.disabled && !text.value; // What was being written can still be copied.
    cost.textContent = send.disabled ? "The relay takes no more interventions." : voided && `This voids ${voided}.`;
  });
  return element;
}
