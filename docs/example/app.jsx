import { generateId, getToolName, isToolUIPart } from "ai";
import { useEffect, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";

import { listChats, useKeptChat } from "./turnlog.js";

/** @import { ChatAddToolApproveResponseFunction, UIMessage } from "ai" */
/** @import { User } from "./turnlog.js" */

function App() {
  const [user, setUser] = useState(() => /** @type {User | null} */ (JSON.parse(localStorage.getItem("user") ?? "null")));
  useEffect(() => localStorage.setItem("user", JSON.stringify(user)), [user]);
  return user ? <Home user={user} signOut={() => setUser(null)} /> : <SignIn onUser={setUser} />;
}

/** @param {{ onUser: (user: User) => void }} props */
function SignIn({ onUser }) {
  /** @param {FormData} form */
  async function signIn(form) {
    const response = await fetch(`/sign-in?name=${encodeURIComponent(String(form.get("name")))}`, { method: "POST" });
    onUser(await response.json());
  }
  return (
    <form className="sign-in" action={signIn}>
      <h1>Welcome</h1>
      <p>Each name has its own chats.</p>
      <input id="name" name="name" aria-label="Your name" placeholder="Your name" maxLength={60} required autoFocus />
      <button className="primary">Sign in</button>
    </form>
  );
}

/** The open chat's id is the address's fragment, so a reload or a second tab shows the same chat. */
function useChatId() {
  const id = useSyncExternalStore(
    (changed) => (addEventListener("hashchange", changed), () => removeEventListener("hashchange", changed)),
    () => location.hash.slice(1),
  );
  useEffect(() => void (id || location.replace(`#${generateId()}`)), [id]);
  return id;
}

/** @param {{ user: User, signOut: () => void }} props */
function Home({ user, signOut }) {
  const id = useChatId();
  const [chats, setChats] = useState(/** @type {Awaited<ReturnType<typeof listChats>>} */ ([]));
  // A TypeError is the network's. Anything else is a refusal, as of a token that has expired.
  const refresh = () => void listChats(user).then(setChats, (error) => error instanceof TypeError || signOut());
  return (
    <>
      <aside>
        <button onClick={() => (location.hash = generateId())}>New chat</button>
        <nav aria-label="Chats">
          {chats.map(({ name, title }) => (
            <a key={name} href={`#${name}`} aria-current={name === id}>
              {title}
            </a>
          ))}
        </nav>
        <footer>
          <span>{user.name}</span>
          <button onClick={signOut}>Sign out</button>
        </footer>
      </aside>
      {id && <Conversation key={id} user={user} id={id} onChange={refresh} />}
    </>
  );
}

/** @param {{ user: User, id: string, onChange: () => void }} props */
function Conversation({ user, id, onChange }) {
  const { messages, status, error, loaded, sendMessage, addToolApprovalResponse, stop } = useKeptChat(user, id);
  const answering = status === "submitted" || status === "streaming";
  useEffect(onChange, [status]);
  return (
    <main>
      <div className="scroller">
        <div role="log">
          {loaded && messages.length === 0 && <p className="hint">Ask something, then reload the page while it answers.</p>}
          {messages.map((message) => (
            <article key={message.id} className={message.role}>
              {message.parts.map((part, i) => (
                <Part key={i} part={part} decide={message === messages.at(-1) ? addToolApprovalResponse : undefined} />
              ))}
            </article>
          ))}
          {error && <p role="alert">{error instanceof TypeError ? "Reconnecting…" : error.message}</p>}
        </div>
      </div>
      <form action={(form) => void sendMessage({ text: String(form.get("text")) })}>
        <input id="message" name="text" aria-label="Message" placeholder="Write a message" autoComplete="off" required autoFocus />
        {answering && (
          <button type="button" onClick={() => stop().catch(console.error)}>
            Stop
          </button>
        )}
        <button className="primary" disabled={answering || !loaded || error instanceof TypeError}>
          Send
        </button>
      </form>
    </main>
  );
}

/** @param {{ part: UIMessage["parts"][number], decide?: ChatAddToolApproveResponseFunction }} props */
function Part({ part, decide }) {
  if (part.type === "text" || part.type === "reasoning") return <p className={part.type}>{part.text}</p>;
  if (!isToolUIPart(part)) return null;
  return (
    <section className="tool">
      <strong>{getToolName(part)}</strong> <code>{JSON.stringify(part.input)}</code>
      {part.state === "approval-requested" && decide && (
        <div>
          <button className="primary" onClick={() => decide({ id: part.approval.id, approved: true })}>
            Approve
          </button>
          <button onClick={() => decide({ id: part.approval.id, approved: false })}>Deny</button>
        </div>
      )}
      {part.state === "output-available" && <output>{JSON.stringify(part.output)}</output>}
      {part.state === "output-error" && <output>{part.errorText}</output>}
      {/* Writing on denies an approval that waits. */}
      {(part.state === "output-denied" || (part.state === "approval-requested" && !decide)) && <output>Denied</output>}
    </section>
  );
}

createRoot(/** @type {HTMLElement} */ (document.getElementById("app"))).render(<App />);
