// Around the composer: a coding agent's plan, and what the session works with and has spent.

import { Cell, coalesce, sleep } from "../lib/async.js";
import { fill, h, single } from "../lib/dom.js";
import { literal, spent } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { get } from "../net/api.js";

/** @import { Report, Row, Task } from "./types.js" */

/**
 * What a session's agent last said of itself, kept current.
 * @param {Cell<Row>} row
 * @param {Promise<boolean>} reports whether the agent is of a kind that does
 * @param {AbortSignal} signal
 */
export function followReport(row, reports, signal) {
  const report = new Cell(/** @type {Report} */ ({}));
  row.watch(coalesce(async () => {
    if (!(await reports)) return;
    report.value = await get(`v1/sessions/${row.value.session_id}/agent`, signal).catch(() => report.value);
    await sleep(500, signal);
  }), signal);
  return report;
}

/** @param {Task[]} plan */
export function progressOf(plan) {
  const done = plan.filter(({ status }) => status === "completed").length;
  return { count: `${done} of ${plan.length} done`, current: plan.find(({ status }) => status === "in_progress")?.content };
}

/**
 * The plan, folded to its progress and the task in hand.
 * @param {Cell<Report>} report
 * @param {AbortSignal} signal
 */
export function planView(report, signal) {
  const [count, current, tasks] = [h("span", "plan-count"), h("span", "plan-current"), h("div", { className: "plan-tasks", tabIndex: 0, role: "group", ariaLabel: "Tasks" })];
  const element = h("details", "plan", h("summary", {}, h("b", {}, "Plan"), count, current), tasks);
  const show = single(tasks, (/** @type {Task[]} */ plan) => h("ol", {}, ...plan.map(taskView)));
  report.watch(({ plan }) => {
    const progress = progressOf(plan ?? []);
    element.hidden = !plan?.length;
    fill(count, progress.count);
    fill(current, progress.current);
    show(plan ?? []);
  }, signal);
  return element;
}

/** @type {Record<string, string>} */
const statusNames = { completed: "Done", in_progress: "In progress" };

/** @param {Task} task */
function taskView({ content, status }) {
  const known = Object.hasOwn(statusNames, status);
  const mark = h("span", { className: "task-mark", role: "img", ariaLabel: known ? statusNames[status] : "To do" }, status === "completed" && icon("check"));
  return h("li", known ? status : "", mark, h("span", { dir: "auto" }, content));
}

/**
 * One line: the model, the mode, the folder and branch, and the spending.
 * @param {Cell<Row>} row
 * @param {Cell<Report>} report
 * @param {AbortSignal} signal
 */
export function factsView(row, report, signal) {
  const element = h("div");
  const show = single(element, (/** @type {string[][]} */ facts) =>
    h("p", "facts", ...facts.map(([name, value]) => h("span", { title: value }, `${name} `, h("b", {}, value)))));
  function draw() {
    const { settings, dir, branch } = row.value;
    const facts = Object.entries({
      Model: settings?.model ?? report.value.model,
      Mode: report.value.mode ?? settings?.mode,
      // A worktree's own folder says less than the one that it was made from.
      Folder: settings?.dir ?? (branch ? undefined : dir),
      Branch: branch,
      Used: spent(row.value),
    }).flatMap(([name, value]) => (value ? [[name, literal(String(value))]] : []));
    element.hidden = facts.length === 0;
    show(facts);
  }
  row.watch(draw, signal);
  report.onChange(draw, signal);
  return element;
}
