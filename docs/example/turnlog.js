// All that this app knows of Turnlog.
import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses as approvalsAreIn } from "ai";
import { useEffect, useReducer, useState } from "react";

/** @typedef {{ name: string, token: string, url: string, agent: string }} User What signing in gives. */

const bearer = (/** @type {User} */ user) => ({ Authorization: `Bearer ${user.token}` });

/** @param {User} user @param {string} path */
async function call(user, path, method = "GET") {
  const response = await fetch(user.url + path, { method, headers: bearer(user) });
  return response.ok ? response.json() : Promise.reject(new Error((await response.json()).error.message));
}

/** @type {(user: User) => Promise<{ name: string, title: string }[]>} */
export const listChats = async (user) => (await call(user, `/v1/overview?agent=${user.agent}`)).sessions;

/** `useChat`, for a chat that Turnlog keeps. @param {User} user @param {string} id */
export function useKeptChat(user, id) {
  const path = `/v1/chat/${user.agent}/${encodeURIComponent(id)}`;
  const [loaded, setLoaded] = useState(false);
  const [attempt, tryAgain] = useReducer((n) => n + 1, 0);
  const onError = (/** @type {Error} */ error) => error instanceof TypeError && setTimeout(tryAgain, 1000);
  const transport = new DefaultChatTransport({ api: `${user.url}/v1/chat/${user.agent}`, headers: bearer(user) });
  const chat = useChat({ id, transport, onError, sendAutomaticallyWhen: approvalsAreIn });
  async function catchUp() {
    if (chat.messages.at(-1)?.role === "user") return chat.sendMessage(); // Sent twice, it starts one turn.
    chat.setMessages((await call(user, path)).messages);
    setLoaded(true);
    await chat.resumeStream();
  }
  useEffect(() => void catchUp().catch(onError), [attempt]);
  return { ...chat, loaded, stop: () => call(user, `${path}/stop`, "POST") };
}
