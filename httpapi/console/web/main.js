import { fill, h } from "./lib/dom.js";
import { keepFocus } from "./lib/focus.js";
import { button, closeDialogs, emptyState, messageOf } from "./lib/widgets.js";
import { signedOut } from "./net/api.js";
import { confirmCaller, identify } from "./net/caller.js";
import { join } from "./net/link.js";
import { learnAgents } from "./session/agents.js";
import { openOutbox } from "./session/outbox.js";
import { change, resync } from "./session/sessions.js";
import { followNeeds } from "./shell/needs.js";
import { notifyOfSessions } from "./shell/notify.js";
import { connectionNotice, shell } from "./shell/shell.js";
import { signInPage } from "./shell/signin.js";

const app = h("div", "app");
document.body.prepend(connectionNotice(), app);
keepFocus();
signedOut.onChange(() => {
  closeDialogs();
  fill(app, signInPage());
  app.querySelector("input")?.focus();
});

try {
  await identify();
  await learnAgents();
  openOutbox();
  fill(app, shell());
  notifyOfSessions();
  resync();
  followNeeds();
  join({ resync: () => Promise.all([confirmCaller(), resync()]), change });
} catch (error) {
  if (!signedOut.value) fill(app, emptyState("alert", "The console could not start", messageOf(error), button("Try again", () => location.reload())));
}
