import { fill, h } from "../lib/dom.js";

/** @typedef {{ label: string, value: number | undefined }} Bar its value may be unknown */

/**
 * Bars over an axis from zero. The pointer and the arrow keys choose one, whose figure is then spelt out.
 * @param {string} name
 * @param {Bar[]} bars
 * @param {(value: number) => string} format
 */
export function barChart(name, bars, format) {
  const top = roundUp(Math.max(...bars.map(({ value }) => value ?? 0)));
  const reading = h("p", { className: "chart-reading", role: "status" });
  const labelEvery = Math.ceil(bars.length / 5);
  let chosen = 0;

  const columns = bars.map(({ label, value }, i) => {
    const bar = h("i");
    bar.style.height = value ? `max(2px, ${(100 * value) / top}%)` : "0";
    return h("div", { onpointerenter: () => choose(i) }, bar, (bars.length - 1 - i) % labelEvery === 0 && h("small", {}, label));
  });
  /** @param {number} i */
  function choose(i) {
    chosen = Math.max(0, Math.min(i, bars.length - 1));
    columns.forEach((column, j) => column.classList.toggle("chosen", j === chosen));
    const { label, value } = bars[chosen];
    fill(reading, h("b", {}, value === undefined ? "Unknown" : format(value)), ` on ${label}`);
  }
  choose(bars.length - 1);

  const plot = h("div", { className: "chart-bars", tabIndex: 0, role: "img", ariaLabel: `${name}. The arrow keys choose a day.` }, ...columns);
  plot.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -bars.length, End: bars.length }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    choose(chosen + step);
  };
  return h("div", "chart", reading, h("div", { className: "chart-axis", ariaHidden: "true" }, ...[top, top / 2, 0].map((value) => h("small", {}, format(value)))), plot);
}

/**
 * The least round number from this one up whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  if (value === 0 || value === 1) return 2;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([2, 4, 6, 8].find((times) => times * unit >= value) ?? 10);
}
