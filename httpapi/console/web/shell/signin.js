import { h } from "../lib/dom.js";
import { field, messageOf, once } from "../lib/widgets.js";
import { Refusal } from "../net/api.js";
import { signIn, wasSignedIn } from "../net/caller.js";
import { brand } from "./brand.js";

export function signInPage() {
  const token = h("input", { id: "token", type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const problem = h("p", { className: "problem", role: "alert" });

  async function submit() {
    problem.textContent = "";
    try {
      await signIn(token.value.trim());
    } catch (error) {
      problem.textContent = error instanceof Refusal && [400, 401].includes(error.status) && !error.message.includes("JWT") ? "The server does not know this token." : messageOf(error);
      token.select();
    }
  }

  document.title = "Sign in · Turnlog";
  return h("main", "sign-in", h("form", { onsubmit: once(submit) },
    brand(), h("h1", {}, "Sign in"),
    wasSignedIn() && h("p", "notice warning", "You were signed out, because your token was revoked or your sign-in expired."),
    field("Token", token, h("span", {}, "The server's ", h("code", {}, "--token"), ", or one from ", h("code", {}, "turnlog token create"), ".")),
    problem, h("button", "button primary", "Sign in")));
}
