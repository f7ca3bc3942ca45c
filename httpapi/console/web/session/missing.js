import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { button, copyButton, emptyState } from "../lib/widgets.js";
import { canStart } from "../net/caller.js";
import { page } from "../shell/page.js";
import { joined, moveDraft, writtenIn } from "./composer.js";
import { discard, outbox } from "./outbox.js";

/**
 * The page of a session that does not exist, with what the user had written to it.
 * @param {string} id
 */
export function missingPage(id) {
  const letters = outbox.value.filter(({ session }) => session === id);
  const { text, files } = joined([...letters, writtenIn(id)]);
  const wrote = Boolean(text) || files.length > 0;

  function takeAlong() {
    moveDraft(id, "new", letters);
    letters.forEach(discard);
    location.hash = "#/";
  }

  const words = h("p", { className: "plain", dir: "auto" }, text);
  return page("No such session", [], h("div", "scroll",
    emptyState("file", "No such session", "It was deleted, or the address is wrong.",
      !wrote && canStart() && h("a", { className: "button", href: "#/" }, "Start a session")),
    wrote && h("section", "column orphan", h("h3", {}, "You had not sent this"), words, files.length > 0 && h("small", {}, plural(files.length, "attachment")),
      h("div", "actions", canStart() && button("Take it to a new session", takeAlong, "primary"), text && copyButton(words, "Copy the text")))));
}
