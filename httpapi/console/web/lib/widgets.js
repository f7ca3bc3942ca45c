import { sleep } from "./async.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { steady } from "./steady.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

const toasts = document.body.appendChild(h("div", { className: "toasts", role: "alert" }));

/**
 * Tells of a failure that has no better place on the page.
 * @param {unknown} error
 */
export async function complain(error) {
  const toast = toasts.appendChild(h("p", "toast", icon("alert"), messageOf(error)));
  await sleep(7000);
  toast.remove();
}

/** @param {unknown} error */
export function messageOf(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.charAt(0).toUpperCase() + message.slice(1);
}

/**
 * Returns a handler that ignores further events while its action runs, and reports its failure.
 * @param {() => unknown} action
 */
export function once(action) {
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    const element = /** @type {HTMLElement} */ (event.currentTarget);
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      complain(error);
    } finally {
      element.ariaBusy = null;
    }
  };
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [look] a class: primary, danger or quiet
 */
export function button(label, action, look = "") {
  return h("button", { type: "button", className: `button ${look}`, onclick: once(action) }, label);
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} action
 */
export function iconButton(name, label, action) {
  return h("button", { type: "button", className: "icon-button", title: label, ariaLabel: label, onclick: once(action) }, icon(name));
}

/**
 * Copies an element's text. Where the browser withholds the clipboard, as over plain HTTP, it selects the text.
 * @param {HTMLElement} source
 * @param {string} [label]
 */
export function copyButton(source, label = "Copy") {
  const copy = iconButton("copy", label, async () => {
    if (!navigator.clipboard) return getSelection()?.selectAllChildren(source);
    await navigator.clipboard.writeText(source.textContent);
    fill(copy, icon("check"));
    await sleep(1200);
    fill(copy, icon("copy"));
  });
  return copy;
}

/**
 * What a page shows in place of content.
 * @param {IconName} name
 * @param {string} title
 * @param {string} text
 * @param {Child} [action]
 */
export function emptyState(name, title, text, action) {
  return h("div", "empty", h("span", "empty-icon", icon(name)), h("h2", {}, title), h("p", {}, text), action);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  return h("label", "field", h("span", {}, label), control, hint && h("small", {}, hint));
}

/**
 * A field that must be filled in. Spaces alone do not fill it, and its form says so before the server has to.
 * @template {"input" | "textarea"} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
export function textInput(tag, properties) {
  const box = h(tag, { required: true, dir: "auto", ...properties });
  const check = () => box.setCustomValidity(/^\s+$/.test(box.value) ? "Write something other than spaces." : "");
  box.addEventListener("input", check);
  queueMicrotask(check); // By then, it has its draft.
  return box;
}

/** Cancels what is being asked, when the page that asked has gone. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * Asks before something that cannot be undone.
 * @param {string} title
 * @param {string} text
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(title, text, verb) {
  const dialog = h("dialog", { ariaLabel: title }, h("h2", {}, title), h("p", {}, text));
  dialog.append(h("div", "actions", button("Cancel", () => dialog.close()), steady(button(verb, () => dialog.close("yes"), "danger"))));
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
