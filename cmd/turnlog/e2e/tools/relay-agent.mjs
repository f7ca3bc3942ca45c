// Plays one role of a relay with the official MCP client, through outages, and prints its handoff.
// Usage: node relay-agent.mjs MCP_URL TOKEN
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, token] = process.argv.slice(2);
const client = new Client({ name: "relay-agent", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));

/**
 * Calls a tool until the server answers.
 * @param {string} name
 * @param {Record<string, unknown>} args
 * @returns {Promise<any>} the JSON in the result, which has `error` if the tool failed
 */
async function call(name, args) {
  for (;;) {
    try {
      const { content, isError } = await client.callTool({ name, arguments: args });
      const reply = JSON.parse(/** @type {{text: string}[]} */ (content)[0].text);
      if (Boolean(isError) !== "error" in reply) throw new Error(`isError is ${isError} for ${JSON.stringify(reply)}`);
      return reply;
    } catch (error) {
      if (!(error instanceof TypeError && error.cause)) throw error; // Anything but a failed fetch.
      console.error("outage");
      await sleep(50);
    }
  }
}

/**
 * What this agent adds to an action's arguments.
 * @param {{tool: string, arguments: Record<string, string>}} action
 * @returns {Promise<Record<string, unknown>>}
 */
async function complete(action) {
  switch (action.tool) {
    case "submit_review":
      return { verdict: "approve" };
    case "confirm_receipt":
      return { sha256: (await call("get_artifact", action.arguments)).sha256 };
    case "declare_ready":
      return {};
    default:
      return { body: `Agreed, over MCP (${action.tool}).` };
  }
}

const offered = new Set((await client.listTools()).tools.map((tool) => tool.name));
let state = await call("get_state", {});
for (; state.status !== "ready"; state = await call("get_state", { wait: 25, after: state.cursor })) {
  const [action] = state.actions;
  if (!action) continue;
  if (!offered.has(action.tool)) throw new Error(`${action.tool} is not offered`);
  const reply = await call(action.tool, { request_id: `at-${state.cursor}`, ...action.arguments, ...(await complete(action)) });
  if (reply.error) console.error(reply.error);
}
process.stdout.write((await call("get_artifact", { name: `handoff-${state.role}.md` })).content);
await client.close();
