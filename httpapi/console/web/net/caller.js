// Who uses this page. The token is sent once; from then on a cookie that scripts cannot read stands for it.

import { clearStore, openStore } from "../lib/store.js";
import { call, get } from "./api.js";

const scopes = ["read", "write", "admin"];

/** @type {{ auth?: boolean, name?: string, scope: string, session_id?: string, owner?: string, read_only?: boolean }} */
export const caller = { scope: "read" };

/** @param {typeof caller} who */
function identityOf({ name, owner, session_id }) {
  return JSON.stringify([name, owner, session_id]);
}

/** Learns who the caller is, and opens what they have written. */
export async function identify() {
  Object.assign(caller, await get("v1/login"));
  await openStore(identityOf(caller));
}

/**
 * Whether to offer what needs a scope. The server decides for itself.
 * @param {"write" | "admin"} scope
 */
export function can(scope) {
  return !caller.read_only && scopes.indexOf(caller.scope) >= scopes.indexOf(scope);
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
  await clearStore();
  startAfresh();
}
