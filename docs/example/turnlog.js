// All that this app knows of Turnlog.
import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useEffect, useReducer, useState } from "react";

/** @typedef {{ name: string, token: string, url: string, agent: string }} User What signing in gives. */

/** @type {(user: User, path: string, method?: string) => Promise<any>} */
async function call({ url, token }, path, method) {
  const response = await fetch(url + path, { method, headers: { Authorization: `Bearer ${token}` } });
  return response.ok ? response.json() : Promise.reject(new Error((await response.json()).error.message));
}

/** @type {(user: User) => Promise<{ name: string, title: string }[]>} */
export const listChats = async (user) => (await call(user, `/v1/overview?agent=${user.agent}`)).sessions;

/** `useChat`, for a chat that Turnlog keeps. @param {User} user @param {string} id */
export function useKeptChat(user, id) {
  const api = `/v1/chat/${user.agent}`, path = `${api}/${encodeURIComponent(id)}`;
  const [loaded, setLoaded] = useState(false), [attempt, tryAgain] = useReducer((n) => n + 1, 0);
  const onError = (/** @type {Error} */ error) => error instanceof TypeError && setTimeout(tryAgain, 1000); // offline
  const transport = new DefaultChatTransport({ api: user.url + api, headers: { Authorization: `Bearer ${user.token}` } });
  const chat = useChat({ id, transport, onError, sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses });
  useEffect(() => {
    if (chat.messages.at(-1)?.role === "user") return void chat.sendMessage(); // Sent twice, it starts one turn.
    call(user, path).then(({ messages }) => (chat.setMessages(messages), setLoaded(true), chat.resumeStream()), onError);
  }, [attempt]);
  return { ...chat, loaded, stop: () => call(user, `${path}/stop`, "POST") };
}
