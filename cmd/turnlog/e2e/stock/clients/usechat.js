// The AI SDK's Chat, which is what useChat wraps, used as its manual says.
import { Chat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  validateUIMessages,
} from "ai";

import { locate, place } from "./locate.js";

export class UseChatTab {
  #actions = 0; // that have not settled
  #located = 0;

  constructor({ url, chat, headers, hasTool }) {
    this.history = () => fetch(`${url}/${encodeURIComponent(chat)}`, { headers });
    const { name, ...described } = locate;
    this.chat = new Chat({
      id: chat,
      // assistant-ui names its tools in the body like this.
      transport: new DefaultChatTransport({ api: url, headers, body: hasTool ? { tools: { [name]: described } } : {} }),
      sendAutomaticallyWhen: (chat) =>
        lastAssistantMessageIsCompleteWithApprovalResponses(chat) || lastAssistantMessageIsCompleteWithToolCalls(chat),
      onToolCall: ({ toolCall: { toolName, toolCallId } }) => {
        if (!hasTool || toolName !== name) return;
        this.#located++;
        this.#begin(this.chat.addToolOutput({ tool: name, toolCallId, output: place }));
      },
    });
  }

  #begin(action) {
    this.#actions++;
    this.failure = undefined;
    action.catch((error) => (this.failure = error)).finally(() => this.#actions--);
  }

  send(text, image) {
    const files = image ? [{ type: "file", mediaType: "image/png", url: `data:image/png;base64,${image}` }] : [];
    this.#begin(this.chat.sendMessage({ text, files }));
  }

  edit(text) {
    this.#begin(this.chat.sendMessage({ text, messageId: this.chat.messages.findLast((m) => m.role === "user").id }));
  }

  regenerate() {
    this.#begin(this.chat.regenerate());
  }

  decide(id, approved, reason) {
    this.#begin(this.chat.addToolApprovalResponse({ id, approved, reason: reason || undefined }));
  }

  // What a page does as it loads, before it follows.
  async load() {
    const response = await this.history();
    if (!response.ok) throw new Error(await response.text());
    const { messages } = await response.json();
    if (messages.length > 0) await validateUIMessages({ messages });
    this.chat.messages = messages;
  }

  follow() {
    this.#begin(this.chat.resumeStream());
  }

  view() {
    const { messages, status, error } = this.chat;
    const parts = messages.flatMap((message) => message.parts);
    return {
      busy: this.#actions > 0 || status === "submitted" || status === "streaming",
      error: (this.failure ?? error)?.message,
      messages,
      items: messages.flatMap((message) => message.parts.flatMap((part) => item(message.role, part) ?? [])),
      approvals: parts.filter((part) => part.state === "approval-requested").map((part) => ({ id: part.approval.id, call: part.toolCallId })),
      data: parts.filter((part) => part.type.startsWith("data-")).map((part) => part.data),
      located: this.#located,
    };
  }
}

function item(role, part) {
  if (part.type === "text") return { kind: role === "user" ? "user" : "text", text: part.text };
  if (part.type === "reasoning") return { kind: "reasoning", text: part.text };
  if (part.type === "file") return { kind: "file", text: part.url };
  if (!isToolUIPart(part)) return undefined;
  const result = part.state === "output-denied" ? "denied" : (part.errorText ?? part.output);
  return {
    kind: "call",
    id: part.toolCallId,
    text: getToolName(part),
    input: JSON.stringify(part.input),
    result: typeof result === "string" ? result : JSON.stringify(result),
  };
}
