// Who uses this page. The token is sent once; from then on a cookie that scripts cannot read stands for it.

import { recall, remember } from "../lib/memory.js";
import { clearStore, openStore } from "../lib/store.js";
import { call, get } from "./api.js";

const scopes = ["read", "write", "admin"];

/** @type {{ auth?: boolean, name?: string, scope: string, session_id?: string, owner?: string, read_only?: boolean, search?: boolean }} */
export const caller = { scope: "read" };

/** @param {typeof caller} who */
export function identityOf({ name, owner, session_id }) {
  return JSON.stringify([name, owner, session_id]);
}

/** Learns who the caller is, and opens what they have written. */
export async function identify() {
  Object.assign(caller, await get("v1/login"));
  remember("signedIn", caller.auth, "localStorage");
  await openStore(identityOf(caller));
}

/** Starts afresh if the cookie has become someone else's without this tab hearing of it. */
export async function confirmCaller() {
  const now = await get("v1/login").catch(() => caller);
  if (identityOf(now) !== identityOf(caller)) startAfresh();
}

/** Whether this browser was signed in, and did not sign out. */
export function wasSignedIn() {
  return recall("signedIn", "localStorage") === true;
}

/**
 * Whether to offer what needs a scope. The server decides for itself.
 * @param {"write" | "admin"} scope
 */
export function can(scope) {
  return !caller.read_only && scopes.indexOf(caller.scope) >= scopes.indexOf(scope);
}

/** Whether to offer a new session. */
export function canStart() {
  return can("write") && !caller.session_id;
}

/** Tabs share the cookie, so when one of them changes it, all start afresh. */
const tabs = new BroadcastChannel("turnlog.caller");
tabs.onmessage = () => location.reload();

function startAfresh() {
  tabs.postMessage("changed");
  location.reload();
}

/** @param {string} token */
export async function signIn(token) {
  await call("POST", "v1/login", { body: { token } });
  startAfresh();
}

export async function signOut() {
  await call("DELETE", "v1/login");
  remember("signedIn", false, "localStorage");
  await clearStore();
  startAfresh();
}
