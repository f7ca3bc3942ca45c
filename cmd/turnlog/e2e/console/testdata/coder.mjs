// A scripted coding agent that speaks ACP. It makes a plan, asks to edit a file and to run a command, and answers.
// After "Run COMMAND" it only asks to run that, and after "Think" it works until it is stopped.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const sessionId = "scripted";
const tasks = ["Find where requests give up", "Wait longer between attempts", "Run the tests"];
const answer = "Requests now wait **twice as long** after each failure:\n\n```go\nwait := base << attempt // 1 s, 2 s, 4 s\n```\n\nThe tests pass.";

const waiting = new Map();
let [folder, mode, model, cost, ids, denied] = ["", "ask", "small", 0, 0, false];

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const update = (sessionUpdate, fields) => send({ method: "session/update", params: { sessionId, update: { sessionUpdate, ...fields } } });
const say = (text) => update("agent_message_chunk", { content: { type: "text", text } });

function plan(done) {
  update("plan", { entries: tasks.map((content, i) => ({ content, priority: "medium", status: i < done ? "completed" : i === done ? "in_progress" : "pending" })) });
}

async function call(fields, run) {
  const toolCall = { toolCallId: `call-${++ids}`, ...fields };
  update("tool_call", toolCall);
  const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
  send({ id: ids, method: "session/request_permission", params: { sessionId, toolCall, options } });
  const { outcome } = await new Promise((resolve) => waiting.set(ids, resolve));
  if (outcome.optionId !== "allow_once") return void (denied = true);
  update("tool_call_update", { toolCallId: toolCall.toolCallId, status: "completed", content: run() });
}

async function work(prompt) {
  const { text } = prompt.at(-1);
  if (denied) { // This prompt brings the reason.
    denied = false;
    say(text);
    return { stopReason: "end_turn" };
  }
  if (text.startsWith("Run ")) {
    await call({ kind: "execute", title: "Run it", rawInput: { command: text.slice("Run ".length), note: "the end" } }, () => []);
    return { stopReason: "end_turn" };
  }
  if (text.startsWith("Think")) return new Promise((resolve) => (plan(0), waiting.set("cancel", resolve)));
  plan(1);
  say("The wait between attempts is fixed. I will make it grow.");
  const path = join(folder, "retry.go");
  const oldText = readFileSync(path, "utf8");
  const newText = oldText.replace("time.Sleep(base)", "time.Sleep(base << attempt)").replace("attempts = 3", "attempts = 5");
  const content = [{ type: "diff", path, oldText, newText }];
  await call({ kind: "edit", title: "Edit retry.go", rawInput: { path }, locations: [{ path }], content }, () => {
    writeFileSync(path, newText);
    writeFileSync(join(folder, "说明 1.md"), "# Retries\n\nThe wait doubles.\n");
    return content;
  });
  plan(2);
  await call({ kind: "execute", title: "Run the tests", rawInput: { command: "go test ./... -run Retry" } },
    () => [{ type: "content", content: { type: "text", text: "ok  example.com/shop  0.012s" } }]);
  plan(3);
  say(answer);
  update("usage_update", { used: 12_000, size: 200_000, cost: { amount: (cost += 0.25), currency: "USD" } });
  return { stopReason: "end_turn", usage: { inputTokens: 11_000, outputTokens: 1000, totalTokens: 12_000 } };
}

const methods = {
  "initialize": () => ({ protocolVersion: 1, agentCapabilities: {} }),
  "session/new": ({ cwd }) => {
    folder = cwd;
    return {
      sessionId,
      modes: { currentModeId: mode, availableModes: ["ask", "plan"].map((id) => ({ id, name: id })) },
      models: { currentModelId: model, availableModels: ["small", "large"].map((modelId) => ({ modelId, name: modelId })) },
    };
  },
  "session/set_mode": ({ modeId }) => void (mode = modeId),
  "session/set_model": ({ modelId }) => void (model = modelId),
  "session/prompt": ({ prompt }) => work(prompt),
  "session/cancel": () => waiting.get("cancel")?.({ stopReason: "cancelled" }),
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) return waiting.get(id)?.(result);
  const reply = await methods[method]?.(params);
  if (id !== undefined) send({ id, result: reply ?? {} });
});
