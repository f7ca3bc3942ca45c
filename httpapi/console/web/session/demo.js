import { h } from "../lib/dom.js";

/** What the demo agent's script can show. */
const trials = [
  { label: "Stream an answer", text: "/slow 400", hint: "Reload or kill the server halfway." },
  { label: "Approve a tool", text: "/tool", hint: "It waits here and in the inbox." },
  { label: "Answer a question", text: "/ask", hint: "The agent offers two choices." },
  { label: "See Markdown", text: "It echoes **Markdown**:\n\n- lists and `code`\n- [x] tasks\n\n```go\nfmt.Println(\"hello\")\n```", hint: "Any other text is echoed." },
];

/**
 * Things to try with the demo agent.
 * @param {(text: string) => void} send
 */
export function demoTrials(send) {
  return h("div", { className: "trials", role: "group", ariaLabel: "Things to try" }, ...trials.map(({ label, text, hint }) =>
    h("button", { type: "button", onclick: () => send(text) }, h("b", {}, label), text.startsWith("/") && h("code", {}, text), h("small", {}, hint))));
}
