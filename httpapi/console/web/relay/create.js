import { h } from "../lib/dom.js";
import { field, messageOf, once } from "../lib/widgets.js";
import { call } from "../net/api.js";
import { agentWarning, readAgents } from "../session/agents.js";
import { page } from "../shell/page.js";
import { relays } from "./feed.js";
import { invitations } from "./people.js";

/** @import { Invitation } from "./types.js" */

/** @param {AbortSignal} signal */
export async function newRelayPage(signal) {
  // The demo agent follows its script, and cannot take a seat.
  const agents = (await readAgents(signal)).filter(({ kind }) => kind !== "demo");
  const title = h("input", { name: "title", required: true, autofocus: true, placeholder: "Add search to the shop" });
  const brief = h("textarea", { name: "brief", rows: 4 });
  const seats = ["backend", "frontend"].map((value) => ({
    role: h("input", { required: true, value }),
    agent: h("select", {}, h("option", { value: "" }, "Outside agent"), ...agents.map(({ name }) => h("option", { value: name }, `${name}, on this server`))),
  }));
  const maxTurns = h("input", { type: "number", required: true, min: "1", value: "40" });
  const moderator = h("input", { type: "checkbox" });
  const problem = h("p", { className: "problem", role: "alert" });

  async function submit() {
    const body = {
      title: title.value, brief: brief.value, max_turns: maxTurns.valueAsNumber, moderator: moderator.checked,
      roles: seats.map(({ role }) => role.value.trim()),
      seats: Object.fromEntries(seats.filter(({ agent }) => agent.value).map(({ role, agent }) => [role.value.trim(), agent.value])),
    };
    /** @type {{ relay_id: string, invitations: Invitation[] }} */
    const created = await call("POST", relays, { body });
    invitations.value = [...invitations.value, ...created.invitations.map((invitation) => ({ ...invitation, relay: created.relay_id }))];
    location.hash = `#/relays/${created.relay_id}`;
  }

  return page("New relay", [], h("div", "scroll",
    h("form", { className: "column form", onsubmit: once(() => submit().catch((error) => (problem.textContent = messageOf(error)))) },
      field("Title", title), field("Brief", brief, "What the two agents are to plan. Both read it."),
      ...seats.flatMap(({ role, agent }, i) =>
        [h("div", "field-row", field(i === 0 ? "First role" : "Second role", role), field("Played by", agent)), agentWarning(agent, agents)]),
      h("div", "field-row", field("Turns before it pauses", maxTurns)), h("label", "check", moderator, "Also invite a moderator"),
      problem, h("div", "actions", h("button", "button primary", "Create the relay")))));
}
