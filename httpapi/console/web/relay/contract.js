// The contract at any version, marked with what changed since the one before.

import { coalesce } from "../lib/async.js";
import { diff } from "../lib/diff.js";
import { fill, h } from "../lib/dom.js";
import { readable } from "../lib/format.js";
import { messageOf } from "../lib/widgets.js";
import { get } from "../net/api.js";

/** @import { Feed } from "./feed.js" */
/** @import { Clause, Contract } from "./types.js" */

/** @param {Feed} feed */
export function contractPanel(feed) {
  const choice = h("select", { ariaLabel: "Version of the contract" });
  const marked = h("input", { type: "checkbox", checked: true });
  const tools = h("div", "actions", choice, h("label", "check", marked, "Mark changes"));
  const body = h("div", "contract", h("p", "footnote", "Neither agent has written one yet."));

  /** @type {(version: number) => Promise<Contract>} */
  const read = async (version) => (await get(`${feed.path}/plan?version=${version}`, feed.signal)).contract;
  const draw = coalesce(async () => {
    const version = choice.selectedIndex + 1;
    try {
      const contract = await read(version);
      fill(body, ...contractView(contract, marked.checked && version > 1 ? await read(version - 1) : contract));
    } catch (error) {
      fill(body, h("p", "problem", messageOf(error)));
    }
  });
  choice.onchange = marked.onchange = draw;

  feed.watch(({ events }) => {
    const known = choice.length;
    const atLatest = choice.selectedIndex === known - 1;
    const revisions = events.filter(({ type }) => type === "PlanRevised");
    tools.hidden = revisions.length === 0;
    if (revisions.length === known) return;
    choice.append(...revisions.slice(known).map(({ version, by }) => h("option", {}, `Version ${version}, by ${by}`)));
    if (atLatest) choice.selectedIndex = revisions.length - 1;
    draw();
  });
  return h("section", {}, h("h2", {}, "Contract"), tools, body);
}

/**
 * @param {Contract} now
 * @param {Contract} before
 */
function contractView(now, before) {
  const { summary, tasks, interfaces, ...others } = now;
  const { summary: oldSummary, tasks: oldTasks, interfaces: oldInterfaces, ...oldOthers } = before;
  return [
    h("div", "lines", ...lines(summary, oldSummary)), fields(others, oldOthers),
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
  const cards = [
    ...now.map((clause) => clauseCard(clause, old.get(clause.id) ?? clause, old.has(clause.id) ? "" : "added")),
    ...removed.map((clause) => clauseCard(clause, clause, "removed")),
  ];
  return cards.length > 0 ? [h("h3", {}, heading), ...cards] : [];
}

/**
 * @param {Clause} now
 * @param {Clause} before
 * @param {"" | "added" | "removed"} fate
 */
function clauseCard(now, before, fate) {
  return h("div", `clause ${fate}`, h("h4", {}, now.id, fate && h("span", "tag", fate)), fields(now, before));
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
    const shown = lines(now[key], before[key]);
    return shown.length > 0 ? [h("dt", {}, key.replace("_", " ")), h("dd", "lines", ...shown)] : [];
  }));
}

const marks = /** @type {const} */ ({ kept: "span", added: "ins", removed: "del" });

/**
 * The lines of a text or the items of a list, with those that are gone and those that are new marked in place.
 * @param {unknown} now
 * @param {unknown} before
 */
function lines(now, before) {
  const [current, old] = [now, before].map((value) => (Array.isArray(value) ? value.map(readable) : value === undefined ? [] : readable(value).split("\n")));
  return diff(old, current).map(({ line, fate }) => h(marks[fate], {}, line));
}
