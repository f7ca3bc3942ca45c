// The page follows the system's colours, unless its user has chosen the others.

import { recall, remember } from "../lib/memory.js";

const { style } = document.documentElement;

export function applyTheme() {
  style.colorScheme = recall("theme", "localStorage") ?? "";
}

export function switchTheme() {
  const [system, other] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"];
  style.colorScheme = (style.colorScheme || system) === system ? other : "";
  remember("theme", style.colorScheme, "localStorage");
}
