// A session's state, and the menu of what can be done to it as a whole.

import { formDialog } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { discardDrafts, draft } from "../lib/drafts.js";
import { icon } from "../lib/icons.js";
import { menu } from "../lib/menu.js";
import { confirmed, field, once } from "../lib/widgets.js";
import { call, urlOf } from "../net/api.js";
import { can } from "../net/caller.js";
import { readAgents } from "./agents.js";
import { describe, isBusy, stateView, titleOf } from "./sessions.js";
import { hasSettings, SettingsForm } from "./settings.js";

/** @import { Cell } from "../lib/async.js" */
/** @import { IconName } from "../lib/icons.js" */
/** @import { Offer, Row } from "./types.js" */

/**
 * @param {Cell<Row>} row
 * @param {AbortSignal} signal
 */
export function toolbar(row, signal) {
  const id = row.value.session_id;
  // A coding agent's models are known only once it has run, so they are read each time.
  const readOffers = async () => (await readAgents(signal)).find(({ name }) => name === row.value.agent)?.settings ?? [];
  const state = h("span");
  const archived = h("span", "tag", "Archived");
  const archiveLabel = h("span");
  const partial = h("small", {}, "Without the answer that is being written");
  const download = h("a", { href: urlOf(`v1/sessions/${id}/export?format=markdown`) }, icon("download"), h("span", {}, "Download as Markdown", partial));
  const settings = item("sliders", "Settings", async () => changeSettings(row.value, await readOffers()));
  settings.hidden = true;
  if (can("write")) readOffers().then((offers) => (settings.hidden = !hasSettings(offers)), () => {});

  row.watch((latest) => {
    fill(state, stateView(latest));
    archived.hidden = !latest.archived;
    fill(archiveLabel, latest.archived ? "Take out of the archive" : "Archive");
    partial.hidden = !isBusy(latest);
    download.download = `${titleOf(latest).replace(/[\p{C}\s/\\:*?"<>|.]+/gu, " ").trim().slice(0, 60) || id}.md`;
  }, signal);

  return [
    h("span", "tag wide-only", row.value.agent), archived, state,
    menu("More",
      can("write") && item("edit", "Rename", () => rename(row.value)), settings,
      can("write") && item("archive", archiveLabel, () => describe(id, { archived: !row.value.archived })),
      download, can("admin") && item("trash", "Delete the session", () => remove(row.value))),
  ];
}

/**
 * @param {IconName} name
 * @param {string | HTMLElement} label
 * @param {() => unknown} action
 */
function item(name, label, action) {
  return h("button", { onclick: once(action) }, icon(name), label);
}

/** @param {Row} row */
function rename(row) {
  const name = `title.${row.session_id}`;
  const title = draft(name, h("input", { value: row.title ?? "", dir: "auto", maxLength: 250 }));
  formDialog({
    title: "Rename the session",
    fields: [field("Title", title)],
    save: () => describe(row.session_id, { title: title.value.trim() }),
    done: () => discardDrafts(name),
  });
  title.select();
}

/**
 * @param {Row} row
 * @param {Offer[]} offers
 */
function changeSettings(row, offers) {
  const name = `settings.${row.session_id}`;
  // A worktree stays where it was made.
  const form = new SettingsForm(name, offers.filter((offer) => !row.branch || !["dir", "base"].includes(offer.name)), row.settings);
  formDialog({
    title: "Settings",
    fields: [form.whole(), h("small", {}, "A change counts from the next turn.")],
    save: () => describe(row.session_id, { settings: form.changes() }),
    done: () => discardDrafts(name),
  });
}

/** @param {Row} row */
async function remove(row) {
  const kept = row.branch ? ` Its work stays on the branch ${row.branch}.` : "";
  if (!(await confirmed("Delete this session?", `“${titleOf(row)}” and its whole history will be gone for good.${kept}`, "Delete"))) return;
  await call("DELETE", `v1/sessions/${row.session_id}`);
  location.hash = "#/";
}
