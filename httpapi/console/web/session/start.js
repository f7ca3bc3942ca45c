import { fill, h } from "../lib/dom.js";
import { draft } from "../lib/drafts.js";
import { emptyState } from "../lib/widgets.js";
import { canStart } from "../net/caller.js";
import { page } from "../shell/page.js";
import { agentWarning, readAgents } from "./agents.js";
import { Composer, moveDraft } from "./composer.js";
import { demoTrials } from "./demo.js";
import { post, started } from "./outbox.js";
import { SettingsForm } from "./settings.js";
import { unsent } from "./tray.js";

/** @import { Writing } from "./composer.js" */

/**
 * The page on which a session begins. It is created with its first message.
 * @param {AbortSignal} signal
 */
export async function startPage(signal) {
  if (!canStart()) {
    return page("Sessions", [], emptyState("file", "Choose a session", "You can open the sessions in the list, but not start one."));
  }
  // A message from before a reload may start its session while the agents are being read.
  started.onChange((id) => {
    moveDraft("new", id);
    location.hash = `#/sessions/${id}`;
  }, signal);
  const agents = await readAgents(signal);
  const choice = draft("agent", h("select", { ariaLabel: "Agent" }, ...agents.map(({ name }) => h("option", { value: name }, name))));
  const options = h("div", "options");
  /** @type {SettingsForm} each agent's are kept for its next session */
  let settings;
  const send = (/** @type {Writing} */ writing) => post({ session: "", create: { agent: choice.value, settings: settings.changes() }, ...writing });
  const composer = new Composer({ name: "new", placeholder: "What should the agent do?", control: h("label", "agent-choice", "Agent", choice), send, signal });
  const demo = h("div", "demo", h("p", {}, "The demo agent follows a script, so it needs no model and no key. Try it:"),
    demoTrials((text) => send({ text })),
    agents.length === 1 && h("p", {}, "For a real agent, start the server with ", h("code", {}, "--acp"), " or ", h("code", {}, "--model-url"), "."));
  function chosen() {
    demo.hidden = choice.value !== "demo";
    composer.writeTo(agents[choice.selectedIndex]);
    settings = new SettingsForm(`settings.new.${choice.value}`, agents[choice.selectedIndex]?.settings ?? []);
    fill(options, ...settings.brief());
  }
  choice.onchange = chosen;
  chosen();

  return page("New session", [], h("div", "scroll", h("div", "column start",
    h("h2", {}, "Start a session"), h("p", "lead", "Close the tab whenever you like. The conversation will be here."),
    unsent("", composer, signal), composer.element, options, agentWarning(choice, agents), demo)));
}
