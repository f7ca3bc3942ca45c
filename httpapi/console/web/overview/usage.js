// What turns have used and cost: a chart by day, and a table by agent, model, owner, session or day.

import { fill, h } from "../lib/dom.js";
import { compact, dollars, plural } from "../lib/format.js";
import { complain } from "../lib/widgets.js";
import { get } from "../net/api.js";
import { caller } from "../net/caller.js";
import { titleOf } from "../session/sessions.js";
import { addressQuery, page, setAddressQuery } from "../shell/page.js";
import { barChart } from "./chart.js";
import { tile } from "./tile.js";

/** @typedef {{ turns: number, input_tokens: number, output_tokens: number, cost?: number, unpriced_turns?: number }} Sum */
/** @typedef {{ rows: (Sum & { key: string, title?: string })[], total: Sum, truncated?: boolean }} Usage */

const dayLength = 24 * 3600_000;
const tableRows = 100;
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** @type {Record<string, { of: (sum: Sum) => number | undefined, format: (value: number) => string }>} */
const measures = {
  cost: { of: (sum) => sum.cost, format: dollars },
  tokens: { of: (sum) => sum.input_tokens + sum.output_tokens, format: compact },
  turns: { of: (sum) => sum.turns, format: compact },
};

/** @param {AbortSignal} signal */
export async function usagePage(signal) {
  const query = addressQuery();
  /**
   * @param {string} name in the address
   * @param {string} ariaLabel
   * @param {string[][]} options values with their labels
   * @param {string} usual
   */
  function select(name, ariaLabel, options, usual) {
    const element = h("select", { name, ariaLabel }, ...options.map(([value, label]) => h("option", { value }, label)));
    element.value = options.find(([value]) => value === query.get(name))?.[0] ?? usual;
    element.onchange = () => {
      query.set(name, element.value);
      setAddressQuery(query);
      draw().catch((error) => void (signal.aborted || complain(error)));
    };
    return element;
  }
  const period = select("days", "Period", ["7", "30", "90"].map((days) => [days, `Last ${days} days`]), "30");
  const measure = select("of", "Measure", [["cost", "Cost"], ["tokens", "Tokens"], ["turns", "Turns"]], "cost");
  const groupings = ["agent", "model", ...(caller.owner ? [] : ["owner"]), "session", "day"];
  const grouping = select("by", "Rows", groupings.map((by) => [by, `By ${by}`]), "agent");
  const [tiles, unpriced, chart, table] = [h("dl", "tiles"), h("p", "footnote"), h("div"), h("div", { className: "table", tabIndex: 0, role: "group", ariaLabel: "Usage" })];

  let rounds = 0;
  async function draw() {
    const round = ++rounds;
    const days = lastDays(Number(period.value));
    /** @type {Usage[]} */
    const [daily, grouped] = await Promise.all(["by=day", `by=${grouping.value}&limit=${tableRows}`].map((by) => get(`v1/usage?from=${days[0]}&${by}`, signal)));
    if (round !== rounds) return;
    const { total } = daily;
    if (!query.has("of")) measure.value = Object.keys(measures).find((name) => measures[name].of(total)) ?? "turns";
    fill(tiles, tile("Cost", costOf(total)), tile("Tokens in", compact(total.input_tokens)), tile("Tokens out", compact(total.output_tokens)), tile("Turns", compact(total.turns)));
    fill(unpriced, Boolean(total.unpriced_turns) && `The cost leaves out ${plural(total.unpriced_turns ?? 0, "turn")} with no known price.`);
    const { of, format } = measures[measure.value];
    fill(chart, barChart(`${measure.selectedOptions[0].text} by day`, days.map((day) => {
      const row = daily.rows.find(({ key }) => key === day);
      return { label: dayName.format(new Date(day)), value: row ? of(row) : 0 };
    }), format));
    fill(table, tableOf(grouped, grouping.value));
  }

  await draw();
  return page("Usage", [period], h("div", "scroll", h("div", "column broad", tiles, unpriced,
    h("section", "group", h("header", {}, h("h2", {}, "By day, in UTC"), measure), chart),
    h("section", "group", h("header", {}, h("h2", {}, "Details"), grouping), table))));
}

/**
 * The keys of the days up to today, the oldest first.
 * @param {number} count
 */
function lastDays(count) {
  return Array.from({ length: count }, (_, i) => new Date(Date.now() - (count - 1 - i) * dayLength).toISOString().slice(0, 10));
}

/** @param {Sum} sum */
function costOf({ cost }) {
  return cost === undefined ? "Unknown" : dollars(cost);
}

/**
 * @param {Usage} usage
 * @param {string} by
 */
function tableOf({ rows, truncated }, by) {
  if (rows.length === 0) return h("p", "calm", "No turn has ended in this period.");
  const nameOf = (/** @type {Usage["rows"][0]} */ row) =>
    (by === "session" ? h("a", { href: `#/sessions/${row.key}` }, titleOf({ ...row, session_id: row.key })) : row.key || (by === "owner" ? "No owner" : "Unknown"));
  return h("table", {}, truncated && h("caption", "footnote", `The ${rows.length} costliest.`),
    h("thead", {}, h("tr", {}, ...[by, "Turns", "Tokens in", "Tokens out", "Cost"].map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, h("th", { scope: "row" }, h("bdi", {}, nameOf(row))),
      ...[row.turns, row.input_tokens, row.output_tokens].map((count) => h("td", {}, count.toLocaleString())), h("td", {}, costOf(row))))));
}
