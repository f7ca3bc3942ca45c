// A turn's input and its end, with the means to edit it, run it again or fork from it.

import { h } from "../lib/dom.js";
import { discardDrafts, draft, sendOnce } from "../lib/drafts.js";
import { focusPage } from "../lib/focus.js";
import { submitOnEnter } from "../lib/keyboard.js";
import { steady } from "../lib/steady.js";
import { kept } from "../lib/store.js";
import { button, confirmed, copyButton, iconButton, once } from "../lib/widgets.js";
import { insist, isRefusal } from "../net/api.js";
import { caller, can } from "../net/caller.js";

/** @import { Block } from "./types.js" */

/** @typedef {{ session: string, turn: string }} Turn */

const consequence = "Later messages are set aside. What tools did is not undone.";

/**
 * Takes effect once, however often it is pressed before the server's reply gets through.
 * @param {Turn} turn
 * @param {"rewind" | "fork"} route
 * @param {Block[]} [blocks]
 */
async function post({ session, turn }, route, blocks) {
  const body = { turn_id: turn, blocks };
  try {
    return await sendOnce(`${route}.${session}`, body, (key) =>
      insist("POST", `v1/sessions/${session}/${route}`, { body, headers: { "Idempotency-Key": key } }));
  } catch (error) {
    throw isRefusal(error, "turn_running") ? new Error("The agent is working. Stop it, or wait until it has finished.") : error;
  }
}

/**
 * The button that turns a message into a form. Its attachments stay as they are.
 * @param {Turn} turn
 * @param {Block[]} blocks
 * @param {HTMLElement} said shows the message, and gets the form
 */
export function editButton(turn, blocks, said) {
  if (!can("write")) return null;
  const name = `edit.${turn.turn}`;
  const attachments = blocks.filter((block) => block.type !== "text");
  const opener = iconButton("edit", "Edit the message", () => open().focus());
  opener.classList.add("rewinds");

  function open() {
    const value = blocks.flatMap((block) => (block.type === "text" ? block.Text : [])).join("\n");
    const box = draft(name, h("textarea", { value, ariaLabel: "Edited message", dir: "auto" }));
    const form = h("form", { className: "editor", onsubmit: once(submit) }, box,
      h("div", "actions", h("small", "spacer", consequence), button("Cancel", close), steady(h("button", "button primary", "Send the edit"))));
    async function submit() {
      /** @type {Block[]} */
      const edited = [...attachments];
      if (box.value.trim()) edited.push({ type: "text", Text: box.value });
      if (edited.length === 0) throw new Error("Write a message first.");
      await post(turn, "rewind", edited);
      discardDrafts(name);
      focusPage();
    }
    function close() {
      discardDrafts(name);
      form.remove();
      opener.focus();
    }
    submitOnEnter(box);
    form.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && box.value === value && close());
    said.append(form);
    return box;
  }

  if (kept(name) !== undefined) open();
  return opener;
}

/**
 * What can be done with a turn that has ended.
 * @param {Turn} turn
 * @param {string} answer as Markdown
 * @param {boolean} hasInput
 */
export function turnActions(turn, answer, hasInput) {
  async function regenerate() {
    const isLast = !element.matches(":has(~ .said, ~ .follow-up)");
    if (!isLast && !(await confirmed("Run this turn again?", consequence, "Regenerate"))) return;
    await post(turn, "rewind");
    focusPage();
  }
  async function fork() {
    location.hash = `#/sessions/${(await post(turn, "fork")).session_id}`;
  }
  const again = can("write") && hasInput && steady(iconButton("redo", "Regenerate", regenerate));
  if (again) again.classList.add("rewinds");
  const element = h("div", "turn-actions", answer && navigator.clipboard && copyButton(h("pre", {}, answer), "Copy the answer"),
    again, can("write") && !caller.session_id && steady(iconButton("branch", "Fork from here", fork)));
  return element.hasChildNodes() ? element : null;
}
