import { fill, h, list } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { prose } from "../lib/prose.js";
import { copyButton, messageOf } from "../lib/widgets.js";
import { get } from "../net/api.js";

/** @import { Feed } from "./feed.js" */
/** @import { Artifact } from "./types.js" */

/**
 * The frozen contract and each role's handoff, while the approvals stand.
 * @param {Feed} feed
 */
export function handoffsPanel(feed) {
  const cards = h("div");
  const element = h("section", "handoffs", h("h2", {}, "Handoffs"), cards);
  /** @type {string | undefined} the manifest that is shown or being read */
  let wanted;
  const show = list(cards, (/** @type {Artifact & { content: string }} */ artifact) => artifactCard(artifact, feed.signal), ({ sha256 }) => sha256);

  async function read() {
    /** @type {{ manifest_sha256: string, artifacts: Artifact[] }} */
    const manifest = await get(`${feed.path}/artifacts`, feed.signal);
    const artifacts = await Promise.all(manifest.artifacts.map(({ name }) => get(`${feed.path}/artifacts/${name}`, feed.signal)));
    if (manifest.manifest_sha256 === wanted) show(artifacts);
  }
  const problem = element.appendChild(h("p", "problem"));
  feed.watch(({ state }) => {
    element.hidden = !state.manifest_sha256;
    if (state.manifest_sha256 === wanted) return;
    wanted = state.manifest_sha256;
    show([]);
    if (!wanted) return;
    read().then(() => fill(problem), (error) => {
      wanted = undefined; // The next poll tries again.
      fill(problem, messageOf(error));
    });
  });
  return element;
}

/**
 * @param {Artifact & { content: string }} artifact
 * @param {AbortSignal} signal
 */
function artifactCard({ name, role, sha256, content }, signal) {
  const source = h("pre", { tabIndex: 0 }, content);
  const rendered = h("div", {}, role && prose(content));
  // Without a clipboard, it is the source that gets selected.
  const asSource = h("input", { type: "checkbox", checked: !role || !navigator.clipboard, onchange: choose });
  function choose() {
    source.hidden = !asSource.checked;
    rendered.hidden = asSource.checked;
  }
  choose();

  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  signal.addEventListener("abort", () => URL.revokeObjectURL(href));
  const label = `Download ${name}`;
  return h("details", "tool", h("summary", {}, h("b", {}, name)), h("div", "tool-body",
    h("div", "actions", h("small", { title: sha256 }, `SHA-256 ${sha256.slice(0, 12)}…`), h("span", "spacer"),
      role && h("label", "check", asSource, "Source"), copyButton(source, `Copy ${name}`),
      h("a", { className: "icon-button", title: label, ariaLabel: label, href, download: name }, icon("download"))),
    rendered, source));
}
