import { fill, h } from "./lib/dom.js";
import { button, emptyState, messageOf } from "./lib/widgets.js";
import { signedOut } from "./net/api.js";
import { identify } from "./net/caller.js";
import { join } from "./net/link.js";
import { deliver } from "./session/outbox.js";
import { change, resync } from "./session/sessions.js";
import { connectionNotice, shell } from "./shell/shell.js";
import { signInPage } from "./shell/signin.js";
import { applyTheme } from "./shell/theme.js";

const app = h("div", "app");
document.body.prepend(connectionNotice(), app);
signedOut.onChange(() => {
  fill(app, signInPage());
  app.querySelector("input")?.focus();
});

try {
  applyTheme();
  await identify();
  fill(app, shell());
  deliver();
  resync();
  join({ resync, change });
} catch (error) {
  if (!signedOut.value) fill(app, emptyState("alert", "The console could not start", messageOf(error), button("Try again", () => location.reload())));
}
