// AG-UI's HttpAgent, with the loop that an app puts around it for interrupts and its own tools.
import { randomUUID } from "node:crypto";

import { HttpAgent } from "@ag-ui/client";

import { locate, place } from "./locate.js";

export class HttpAgentTab {
  #runs = 0; // that have not settled
  #located = 0;
  #decisions = [];

  constructor({ url, chat, headers, hasTool }) {
    this.agent = new HttpAgent({ url, threadId: chat, headers });
    this.tools = hasTool ? [locate] : [];
  }

  #run(resume) {
    this.#runs++;
    this.failure = undefined;
    return this.agent
      .runAgent({ tools: this.tools, resume }, { onRunErrorEvent: ({ event }) => void (this.failure = event) })
      .then(() => this.#runTools())
      .catch((error) => (this.failure = error))
      .finally(() => this.#runs--);
  }

  #runTools() {
    if (this.failure || this.tools.length === 0 || this.agent.pendingInterrupts.length > 0) return;
    const calls = this.#items().filter((item) => item.kind === "call" && item.text === locate.name && item.result === undefined);
    for (const call of calls) {
      this.#located++;
      this.agent.addMessage({ id: randomUUID(), role: "tool", toolCallId: call.id, content: place });
    }
    if (calls.length > 0) this.#run();
  }

  send(text, image) {
    this.#add(text, image);
    this.#run();
  }

  #add(text, image) {
    const picture = { type: "image", source: { type: "data", mimeType: "image/png", value: image } };
    this.agent.addMessage({ id: randomUUID(), role: "user", content: image ? [picture, { type: "text", text }] : text });
  }

  // The protocol has no word for these two. An app cuts the history, and says so in the address.
  edit(text) {
    const { messages, url } = this.agent;
    this.agent.setMessages(messages.slice(0, messages.findLastIndex(({ role }) => role === "user")));
    this.agent.url = `${url}?rewind=1`;
    this.#add(text);
    this.#run().finally(() => (this.agent.url = url));
  }

  regenerate() {
    this.edit(this.agent.messages.findLast(({ role }) => role === "user").content);
  }

  decide(interruptId, approved, reason) {
    this.#decisions.push({ interruptId, status: "resolved", payload: { approved, reason: reason || undefined } });
    if (this.#decisions.length === this.agent.pendingInterrupts.length) this.#run(this.#decisions.splice(0));
  }

  load() {} // The history comes with the first run.

  follow() {
    this.#run();
  }

  view() {
    const { messages, state, pendingInterrupts } = this.agent;
    const undecided = pendingInterrupts.filter(({ id }) => !this.#decisions.some((decision) => decision.interruptId === id));
    return {
      busy: this.#runs > 0,
      error: this.failure?.message,
      messages,
      items: this.#items(),
      approvals: undecided.map(({ id, toolCallId }) => ({ id, call: toolCallId })),
      data: [state, ...messages.filter(({ role }) => role === "activity").map(({ content }) => content)],
      located: this.#located,
    };
  }

  #items() {
    const { messages } = this.agent;
    const kinds = { user: "user", assistant: "text", reasoning: "reasoning" };
    return messages
      .filter(({ role }) => role in kinds)
      .flatMap(({ role, content, toolCalls = [] }) => [
        ...(Array.isArray(content) ? content : content ? [{ text: content }] : []).map(({ text, source }) =>
          source ? { kind: "file", text: urlOf(source) } : { kind: kinds[role], text },
        ),
        ...toolCalls.map(({ id, function: call }) => ({
          kind: "call",
          id,
          text: call.name,
          input: call.arguments,
          result: messages.find((message) => message.toolCallId === id)?.content,
        })),
      ]);
  }
}

const urlOf = ({ type, mimeType, value }) => (type === "data" ? `data:${mimeType};base64,${value}` : value);
