const paths = {
  alert: "M12 8v5m0 3.5v.01M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18Z",
  archive: "M3 5h18v4H3zM5 9v10h14V9m-9 4h4",
  bell: "M6 16v-5a6 6 0 0 1 12 0v5l2 2H4zm4 5h4",
  branch: "M7 3v12m0 0a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5Zm10-6a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5Zm0 0c0 4-10 2-10 6",
  chart: "M5 20v-7m7 7V5m7 15V10",
  check: "m5 12.5 4.5 4.5L19 7.5",
  clip: "m19 11-7.5 7.5a4.24 4.24 0 0 1-6-6L13 5a2.83 2.83 0 0 1 4 4l-7.5 7.5a1.41 1.41 0 0 1-2-2L14 8",
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  down: "M12 5v14m-6-6 6 6 6-6",
  edit: "m4 20 1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  inbox: "M3 13h5l1.5 3h5l1.5-3h5M3 13l3-8h12l3 8v6H3z",
  leave: "M10 4H5v16h5m5-12 4 4-4 4m4-4H10",
  link: "M13 5h6v6m0-6-8 8m-2-8H5v14h14v-4",
  menu: "M4 7h16M4 12h16M4 17h16",
  more: "M5 11a1 1 0 1 0 0 2 1 1 0 0 0 0-2Zm7 0a1 1 0 1 0 0 2 1 1 0 0 0 0-2Zm7 0a1 1 0 1 0 0 2 1 1 0 0 0 0-2Z",
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  redo: "M20 4v5h-5m4.7-.5A8 8 0 1 0 20 14",
  relay: "M4 8h15l-4-4m5 12H5l4 4",
  search: "m20 20-4.5-4.5M11 4.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13Z",
  sliders: "M4 8h9m4 0h3M4 16h3m4 0h9M15 6a2 2 0 1 0 0 4 2 2 0 0 0 0-4ZM9 14a2 2 0 1 0 0 4 2 2 0 0 0 0-4Z",
  stop: "M7 7h10v10H7z",
  theme: "M10 4a8.2 8.2 0 1 0 10 10 7.5 7.5 0 0 1-10-10Z",
  tool: "m5 7 5 5-5 5m8 0h6",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  up: "M12 19V5m-6 6 6-6 6 6",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", paths[name]);
  return svg;
}
