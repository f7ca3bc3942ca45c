import { fill, h, list } from "../lib/dom.js";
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
  const show = list(cards, (/** @type {Artifact} */ artifact) => artifactCard(feed, artifact));
  feed.watch(({ events }) => {
    const artifacts = events.findLast(({ type }) => type === "PlanFrozen" || type === "ApprovalsVoided")?.artifacts ?? [];
    show(artifacts);
    element.hidden = artifacts.length === 0;
  });
  return element;
}

/**
 * @param {Feed} feed
 * @param {Artifact} artifact
 */
function artifactCard(feed, { name, role, sha256 }) {
  const body = h("div", "tool-body");
  get(`${feed.path}/artifacts/${name}`, feed.signal).then(({ content }) => {
    const source = h("pre", {}, content);
    fill(body, h("div", "actions", h("small", { title: sha256 }, `SHA-256 ${sha256.slice(0, 12)}…`), h("span", "spacer"), copyButton(source, `Copy ${name}`)),
      role && navigator.clipboard ? prose(content) : source); // Without a clipboard, it is the source that gets selected.
  }, (error) => fill(body, h("p", "problem", messageOf(error))));
  return h("details", "tool", h("summary", {}, h("b", {}, name)), body);
}
