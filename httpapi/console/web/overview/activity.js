// Every session that works or waits: what it is doing, and what it has cost.

import { coalesce, sleep } from "../lib/async.js";
import { fill, h, list } from "../lib/dom.js";
import { age, dollars, literal, spent } from "../lib/format.js";
import { complain } from "../lib/widgets.js";
import { get } from "../net/api.js";
import { link } from "../net/link.js";
import { gates, isBusy, onChanges, sessions, stateView, titleOf } from "../session/sessions.js";
import { page } from "../shell/page.js";
import { readDoing } from "./doing.js";
import { tile } from "./tile.js";

/** @import { Row } from "../session/types.js" */

/** The most sessions of one state that are read. */
const maxRows = 1000;
/** The most that are listed in one group, and of those that work, the most whose doings are read. */
const [maxListed, maxDetailed] = [200, 30];
const recentCount = 8;

/** @param {AbortSignal} signal */
export async function activityPage(signal) {
  /** @type {Map<string, Row>} the busy ones */
  const busy = new Map();
  /** @type {Map<string, { seq: number, text: string }>} */
  const doings = new Map();
  const tiles = h("dl", "tiles");
  const [waiting, working, recent] = [group("Waiting for you"), group("Working"), group("Last to finish")];
  const calm = h("p", "calm", "No session is working now.");

  function draw() {
    const rows = [...busy.values()];
    const [held, running] = ["waiting_on_gate", "running"].map((state) => rows.filter((row) => row.state === state));
    const costs = rows.flatMap(({ cost }) => cost ?? []);
    const queued = running.filter((row) => row.waiting_for_process).length;
    fill(tiles, tile("Working", String(running.length - queued)), tile("Waiting for you", String(held.length)), tile("Waiting for a process", String(queued)),
      tile("Their cost so far", costs.length > 0 ? dollars(costs.reduce((a, b) => a + b)) : "–"));
    waiting.show(held, askOf);
    working.show(running, (row) => (row.waiting_for_process ? "It starts when another agent's process is free." : doings.get(row.session_id)?.text ?? ""));
    recent.show((sessions.value?.rows ?? []).filter((row) => !isBusy(row)).slice(0, recentCount), () => "");
    calm.hidden = rows.length > 0;
  }

  const readDoings = coalesce(async () => {
    for (const row of [...busy.values()].filter(({ state }) => state === "running").slice(0, maxDetailed)) {
      if (signal.aborted || doings.get(row.session_id)?.seq === row.last_journal_seq) continue;
      doings.set(row.session_id, { seq: row.last_journal_seq, text: await readDoing(row.session_id, signal).catch(() => "") });
      redraw();
    }
    await sleep(2000, signal);
  });
  const redraw = coalesce(async () => {
    draw();
    await sleep(250, signal);
  });

  /** @type {Set<string>} the sessions that have changed while the lists were read, whose rows there may be older */
  const overtaken = new Set();
  async function load() {
    overtaken.clear();
    const rows = (await Promise.all([readAll("waiting_on_gate", signal), readAll("running", signal)])).flat();
    const listed = new Set(rows.map((row) => row.session_id));
    for (const id of busy.keys()) if (!listed.has(id) && !overtaken.has(id)) busy.delete(id);
    for (const row of rows) if (!overtaken.has(row.session_id)) busy.set(row.session_id, row);
    draw();
    readDoings();
  }
  onChanges((row) => {
    overtaken.add(row.session_id);
    if (!("deleted" in row) && isBusy(row)) busy.set(row.session_id, row);
    else for (const known of [busy, doings]) known.delete(row.session_id);
    redraw();
    readDoings();
  }, signal);
  for (const cell of [gates, sessions]) cell.onChange(redraw, signal);
  link.onChange((state) => state === "online" && load().catch((error) => void (signal.aborted || complain(error))), signal);
  const timer = setInterval(redraw, 30_000);
  signal.addEventListener("abort", () => clearInterval(timer));

  await load();
  return page("Activity", [], h("div", "scroll", h("div", "column broad", tiles, calm, waiting.element, working.element, recent.element)));
}

/**
 * @param {Row["state"]} state
 * @param {AbortSignal} signal
 */
async function readAll(state, signal) {
  /** @type {Row[]} */
  const rows = [];
  for (let cursor = ""; ; ) {
    const reply = await get(`v1/overview?state=${state}&archived=all&limit=${maxRows}${cursor}`, signal);
    rows.push(...reply.sessions);
    if (reply.done || rows.length >= maxRows) return rows;
    cursor = `&cursor=${encodeURIComponent(reply.next_cursor)}`;
  }
}

/** @param {Row} row */
function askOf(row) {
  const gate = gates.value?.find((open) => open.session_id === row.session_id)?.gate;
  return (gate?.command ?? gate?.prompt.body.split("\n", 1)[0] ?? "") + (row.open_gates > 1 ? `, and ${row.open_gates - 1} more` : "");
}

/**
 * A list under a heading. A session keeps its link and its place while it is in the list.
 * @param {string} title
 */
function group(title) {
  const [items, rest] = [h("ul", "results"), h("p", "footnote")];
  const element = h("section", { className: "group", ariaLabel: title }, h("h2", {}, title), items, rest);
  const showLinks = list(items, (/** @type {string} */ id) => h("li", {}, h("a", { href: `#/sessions/${id}` })));
  /**
   * @param {Row[]} rows
   * @param {(row: Row) => string} doingOf
   */
  function show(rows, doingOf) {
    element.hidden = rows.length === 0;
    fill(rest, rows.length > maxListed && `And ${rows.length - maxListed} more.`);
    showLinks(rows.slice(0, maxListed).map((row) => row.session_id));
    items.querySelectorAll("a").forEach((link, i) => describe(link, rows[i], literal(doingOf(rows[i]).slice(0, 300))));
  }
  return { element, show };
}

/**
 * @param {HTMLElement} link
 * @param {Row} row
 * @param {string} doing
 */
function describe(link, row, doing) {
  const queued = row.waiting_inputs > 0 && `${row.waiting_inputs} queued`;
  const look = JSON.stringify([titleOf(row), row.state, row.waiting_for_process, row.branch, spent(row), queued, age(row.last_active_at), doing]);
  if (link.dataset.look === look) return;
  link.dataset.look = look;
  fill(link, h("b", { dir: "auto" }, titleOf(row)), h("small", "spent", spent(row)), doing && h("span", "doing", doing),
    h("span", "detail", stateView(row), h("time", { dateTime: row.last_active_at }, age(row.last_active_at)), h("span", "tag", row.agent),
      row.owner && h("bdi", {}, row.owner), row.branch && h("code", {}, row.branch), queued && h("span", {}, queued)));
}
