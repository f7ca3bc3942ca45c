import { h } from "../lib/dom.js";

export function brand() {
  return h("div", "brand", h("img", { src: "console/icon.svg", alt: "" }), "Turnlog");
}
