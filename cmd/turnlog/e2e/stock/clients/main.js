// Runs the stock clients for the Go tests, which play their users. It prints its address, and
// takes POST /TAB/METHOD with the arguments as a JSON array. The method "open" makes the tab.
// A method returns once it has begun, as a click does, and "view" says what has come of it.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { HttpAgentTab } from "./httpagent.js";
import { UseChatTab } from "./usechat.js";

const kinds = { useChat: UseChatTab, HttpAgent: HttpAgentTab };
const tabs = new Map();

function call(name, method, args) {
  if (method !== "open") return tabs.get(name)[method](...args);
  tabs.set(name, new kinds[args[0].client](args[0]));
}

const server = createServer(async (request, response) => {
  const [, name, method] = request.url.split("/");
  try {
    response.end(JSON.stringify((await call(name, method, (await json(request)) ?? [])) ?? null));
  } catch (error) {
    response.writeHead(500).end(error.stack);
  }
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));

// HttpAgent cancels a body that has already failed, and does not catch the refusal. A browser only logs that.
process.on("unhandledRejection", (error) => console.error("unhandled:", error));
