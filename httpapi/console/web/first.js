// Applies the chosen theme, also when another tab chooses it. It is no module, since a module runs after the first paint.

function applyTheme() {
  try {
    document.documentElement.style.colorScheme = JSON.parse(localStorage.getItem("turnlog.theme") ?? '""');
  } catch {
    // Without storage, the page follows the system.
  }
}

applyTheme();
addEventListener("storage", applyTheme);
