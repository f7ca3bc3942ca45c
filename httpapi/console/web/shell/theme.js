// The page follows the system's colours, unless its user has chosen the others.

const name = "turnlog.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(name) ?? "";
}

export function switchTheme() {
  if (localStorage.getItem(name)) localStorage.removeItem(name);
  else localStorage.setItem(name, prefersDark.matches ? "light" : "dark");
  applyTheme();
}
