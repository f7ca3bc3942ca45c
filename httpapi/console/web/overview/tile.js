import { h } from "../lib/dom.js";

/**
 * One figure in a `dl.tiles`.
 * @param {string} name
 * @param {string} figure
 */
export function tile(name, figure) {
  return h("div", {}, h("dt", {}, name), h("dd", {}, figure));
}
