// The page follows the system's colours, unless its user has chosen the others. first.js applies the choice.

import { remember } from "../lib/memory.js";

export function switchTheme() {
  const { style } = document.documentElement;
  const [system, other] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"];
  style.colorScheme = (style.colorScheme || system) === system ? other : "";
  remember("theme", style.colorScheme, "localStorage");
}
