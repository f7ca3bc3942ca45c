import { h } from "../lib/dom.js";
import { recall, remember } from "../lib/memory.js";
import { emptyState } from "../lib/widgets.js";
import { caller, can } from "../net/caller.js";
import { page } from "../shell/page.js";
import { agentWarning, readAgents } from "./agents.js";
import { Composer } from "./composer.js";
import { demoTrials } from "./demo.js";
import { post, started } from "./outbox.js";
import { unsent } from "./tray.js";

/** @import { Block } from "./types.js" */

/**
 * The page on which a session begins. It is created with its first message.
 * @param {AbortSignal} signal
 */
export async function startPage(signal) {
  if (!can("write") || caller.session_id) {
    return page("Sessions", [], emptyState("file", "Choose a session", "You can open the sessions in the list, but not start one."));
  }
  // A message from before a reload may start its session while the agents are being read.
  started.onChange((id) => (location.hash = `#/sessions/${id}`), signal);
  const agents = await readAgents(signal);
  const choice = h("select", { ariaLabel: "Agent" }, ...agents.map(({ name }) => h("option", { value: name, selected: name === recall("agent") }, name)));
  const send = (/** @type {Block[]} */ blocks) => post({ session: "", agent: choice.value, blocks });
  const composer = new Composer({ name: "new", placeholder: "What should the agent do?", control: h("label", "agent-choice", "Agent", choice), send });
  const demo = h("div", "demo", h("p", {}, "The demo agent follows a script, so it needs no model and no key. Try it:"),
    demoTrials((text) => send([{ type: "text", Text: text }])),
    agents.length === 1 && h("p", {}, "For a real agent, start the server with ", h("code", {}, "--acp"), " or ", h("code", {}, "--model-url"), "."));
  const offerDemo = () => (demo.hidden = choice.value !== "demo");
  choice.onchange = () => {
    offerDemo();
    remember("agent", choice.value);
  };
  offerDemo();

  return page("New session", [], h("div", "scroll", h("div", "column start",
    h("h2", {}, "Start a session"), h("p", "lead", "Close the tab whenever you like. The conversation will be here."),
    unsent("", (blocks) => composer.insert(blocks), signal), composer.element, agentWarning(choice, agents), demo)));
}
