import { discardDrafts, draft, sendOnce } from "../lib/drafts.js";
import { h } from "../lib/dom.js";
import { emptyState, field, messageOf, once, textInput } from "../lib/widgets.js";
import { call, get } from "../net/api.js";
import { can } from "../net/caller.js";
import { agentWarning, readAgents } from "../session/agents.js";
import { page } from "../shell/page.js";
import { relays } from "./feed.js";
import { hold, invite } from "./invitations.js";

/** @import { Invitation, RelayInfo } from "./types.js" */

const drafts = "relay.new.";

/** @param {AbortSignal} signal */
export async function newRelayPage(signal) {
  if (!can("write")) {
    return page("New relay", [], emptyState("relay", "You can only read here", "Creating a relay takes a token that can write, on a server that does.",
      h("a", { className: "button", href: "#/relays" }, "See the relays")));
  }
  const agents = (await readAgents(signal)).filter(({ kind }) => kind === "acp" || kind === "chat"); // No other kind can take a seat.
  const title = draft(`${drafts}title`, textInput("input", { name: "title", maxLength: 200, autofocus: true, placeholder: "Add search to the shop" }));
  const brief = draft(`${drafts}brief`, h("textarea", { name: "brief", rows: 4, dir: "auto" }));
  const seats = ["backend", "frontend"].map((value, i) => ({
    role: draft(`${drafts}role.${i}`, textInput("input", { name: "role", value })),
    agent: draft(`${drafts}agent.${i}`,
      h("select", {}, h("option", { value: "" }, "Outside agent"), ...agents.map(({ name }) => h("option", { value: name }, `${name}, on this server`)))),
  }));
  const maxTurns = draft(`${drafts}turns`, h("input", { name: "turns", type: "number", required: true, min: "1", max: "10000", value: "40" }));
  const moderator = draft(`${drafts}moderator`, h("input", { type: "checkbox" }));
  const problem = h("p", { className: "problem", role: "alert" });

  async function submit() {
    const roles = seats.map(({ role }) => role.value.trim());
    if (roles[0].toLowerCase() === roles[1].toLowerCase()) throw new Error("Give the two roles different names.");
    const id = await create({
      title: title.value, brief: brief.value, max_turns: maxTurns.valueAsNumber, moderator: moderator.checked, roles,
      seats: Object.fromEntries(seats.flatMap(({ agent }, i) => (agent.value ? [[roles[i], agent.value]] : []))),
    });
    discardDrafts(drafts);
    if (!signal.aborted) location.hash = `#/relays/${id}`;
  }

  return page("New relay", [], h("div", "scroll",
    h("form", { className: "column form", onsubmit: once(() => submit().catch((error) => (problem.textContent = messageOf(error)))) },
      field("Title", title), field("Brief", brief, "What the two agents are to plan. Both read it."),
      ...seats.flatMap(({ role, agent }, i) =>
        [h("div", "field-row", field(i === 0 ? "First role" : "Second role", role), field("Played by", agent)), agentWarning(agent, agents)]),
      h("div", "field-row", field("Turns before it pauses", maxTurns)), h("label", "check", moderator, "Also invite a moderator"),
      problem, h("div", "actions", h("button", "button primary", "Create the relay")))));
}

/**
 * Creates one relay, however often the same is asked for, and gives its id.
 * @param {{ roles: string[], moderator: boolean, seats: Record<string, string> } & Record<string, unknown>} wanted
 */
async function create(wanted) {
  /** @type {{ relay_id: string, seq: number, duplicate: boolean, invitations: Invitation[] }} */
  const { relay_id, seq, duplicate, invitations } =
    await sendOnce(`${drafts}request`, wanted, (request_id) => call("POST", relays, { body: { ...wanted, request_id } }));
  for (const invitation of invitations) hold(relay_id, { ...invitation, seq });
  if (duplicate) await replaceLostInvitations(relay_id, wanted).catch(() => {}); // The relay's page offers to invite, too.
  return relay_id;
}

/**
 * The codes were in a reply that was lost. Nobody has another, unless something has happened to the relay since.
 * @param {string} id
 * @param {{ roles: string[], moderator: boolean, seats: Record<string, string> }} wanted
 */
async function replaceLostInvitations(id, { roles, moderator, seats }) {
  /** @type {RelayInfo} */
  const { created_at, updated_at } = await get(`${relays}/${id}`);
  if (created_at !== updated_at) return;
  for (const role of [...roles, ...(moderator ? ["moderator"] : [])]) if (!Object.hasOwn(seats, role)) await invite(id, role);
}
