import { fill, h } from "./dom.js";
import { button, messageOf, once } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/**
 * Asks for some fields. It stays open, and says why, if saving them fails.
 * @param {object} options
 * @param {string} options.title
 * @param {Child[]} options.fields
 * @param {() => Promise<unknown>} options.save
 * @param {() => void} options.done is called after saving or Cancel, but not if the dialog is only left
 */
export function formDialog({ title, fields, save, done }) {
  const problem = h("p", { className: "problem", role: "alert" });
  const dialog = h("dialog", { className: "form-dialog", ariaLabel: title, onclose: () => dialog.remove() });
  function finish() {
    done();
    dialog.close();
  }
  const submit = once(() => save().then(finish, (error) => fill(problem, messageOf(error))));
  dialog.append(h("form", { className: "form", onsubmit: submit }, h("h2", {}, title), ...fields, problem,
    h("div", "actions", button("Cancel", finish), h("button", "button primary", "Save"))));
  document.body.appendChild(dialog).showModal();
}
