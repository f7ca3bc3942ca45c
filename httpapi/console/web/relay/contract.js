// The contract at any version, marked with what differs from any other.

import { coalesce } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { literal } from "../lib/format.js";
import { messageOf } from "../lib/widgets.js";
import { get } from "../net/api.js";
import { markedLines, moved } from "./changes.js";

/** @import { Feed } from "./feed.js" */
/** @import { Clause, Contract } from "./types.js" */

/** @param {Feed} feed */
export function contractPanel(feed) {
  const choice = h("select", { ariaLabel: "Version of the contract" });
  const base = h("select", { ariaLabel: "Version to compare with" }, h("option", {}, "the version before"));
  const marked = h("input", { type: "checkbox", checked: true });
  const comparison = h("div", "actions", h("label", "check", marked, "Mark changes since"), base);
  const body = h("div", "contract", h("p", "footnote", "Neither agent has written one yet."));
  let failed = false;

  /** @type {(version: number) => Promise<Contract>} */
  const read = async (version) => (await get(`${feed.path}/plan?version=${version}`, feed.signal)).contract;
  const draw = coalesce(async () => {
    const version = choice.selectedIndex + 1;
    const other = marked.checked ? base.selectedIndex || version - 1 : 0;
    base.disabled = !marked.checked;
    failed = false;
    try {
      const contract = await read(version);
      fill(body, ...contractView(contract, other ? await read(other) : contract));
    } catch (error) {
      failed = true;
      fill(body, h("p", "problem", messageOf(error)));
    }
  });
  choice.onchange = base.onchange = marked.onchange = draw;

  feed.watch(({ state, events }) => {
    const known = choice.length;
    const atLatest = choice.selectedIndex === known - 1;
    choice.hidden = state.version === 0;
    comparison.hidden = state.version < 2;
    if (state.version === known && !failed) return;
    const authors = new Map(events.filter(({ type }) => type === "PlanRevised").map(({ version, by }) => [version, `, by ${by}`]));
    for (let version = known + 1; version <= state.version; version++) {
      choice.append(h("option", {}, `Version ${version}${authors.get(version) ?? ""}`));
      base.append(h("option", {}, `version ${version}`));
    }
    if (atLatest) choice.selectedIndex = state.version - 1;
    draw();
  });
  return h("section", {}, h("h2", {}, "Contract"), h("div", "actions", choice, comparison), body);
}

/**
 * @param {Contract} now
 * @param {Contract} before
 */
function contractView(now, before) {
  const { summary, tasks, interfaces, ...others } = now;
  const { summary: oldSummary, tasks: oldTasks, interfaces: oldInterfaces, ...oldOthers } = before;
  return [
    h("div", "lines", ...markedLines(summary, oldSummary)), fields(others, oldOthers),
    ...clauses("Tasks", tasks, oldTasks), ...clauses("Interfaces", interfaces ?? [], oldInterfaces ?? []),
  ];
}

/**
 * @param {string} heading
 * @param {Clause[]} now
 * @param {Clause[]} before
 */
function clauses(heading, now, before) {
  const old = new Map(before.map((clause) => [clause.id, clause]));
  const removed = before.filter(({ id }) => !now.some((clause) => clause.id === id));
  const reordered = moved(now.map(({ id }) => id), [...old.keys()]);
  const fateOf = (/** @type {string} */ id) => (reordered.has(id) ? "moved" : old.has(id) ? "" : "added");
  const cards = [
    ...now.map((clause) => clauseCard(clause, old.get(clause.id) ?? clause, fateOf(clause.id))),
    ...removed.map((clause) => clauseCard(clause, clause, "removed")),
  ];
  return cards.length > 0 ? [h("h3", {}, heading), ...cards] : [];
}

/**
 * @param {Clause} now
 * @param {Clause} before
 * @param {"" | "added" | "removed" | "moved"} fate
 */
function clauseCard(now, before, fate) {
  return h("div", `clause ${fate}`, h("h4", {}, literal(now.id), fate && h("span", "tag", fate)), fields(now, before));
}

/** Contracts are stored with their keys sorted. These come first, in the order in which people read them. */
const leading = ["title", "owner", "provider", "consumer", "spec", "files", "depends_on", "acceptance"];

/**
 * @param {Record<string, unknown>} now
 * @param {Record<string, unknown>} before
 */
function fields(now, before) {
  const keys = new Set([...leading, ...Object.keys(now), ...Object.keys(before)]);
  keys.delete("id");
  return h("dl", "pairs", ...[...keys].flatMap((key) => {
    const shown = markedLines(now[key], before[key]);
    return shown.length > 0 ? [h("dt", {}, key.replace("_", " ")), h("dd", "lines", ...shown)] : [];
  }));
}
