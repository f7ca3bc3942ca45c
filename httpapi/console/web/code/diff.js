// Changes to files, as the server lays them out. Where it cannot, the texts are shown as they are: nothing is ever left out.

import { fill, h, list } from "../lib/dom.js";
import { literal, plural } from "../lib/format.js";
import { insist } from "../net/api.js";

/** @typedef {{ path: string, old_text?: string, new_text?: string, truncated?: boolean }} Edit */
/** @typedef {{ path: string, old_path?: string, status: string, added: number, removed: number, binary?: boolean }} ChangedFile */
/** @typedef {{ base: string, branch: string, files: ChangedFile[], patch: string, truncated: boolean }} BranchDiff */

/** @typedef {{ old?: number, new?: number, spans: { text: string, style?: string, changed?: boolean }[], no_newline?: boolean }} Line */
/** @typedef {{ path: string, added: number, removed: number, hunks: { lines: Line[] }[] }} LaidOut */

/** A branch's files start unfolded until they add up to this many changed lines. */
const unfoldedLines = 600;
const unfoldedFiles = 20;

/**
 * One edit. An agent may give just a part of the file, so its lines have no numbers.
 * @param {Edit} edit
 */
export function editView({ path, old_text = "", new_text = "", truncated }) {
  const counts = h("span", "diff-counts");
  const body = lineBox(path);
  fill(body, h("h4", {}, "Before"), h("pre", {}, literal(old_text)), h("h4", {}, "After"), h("pre", {}, literal(new_text)));
  layOut({ path, old_text, new_text }).then((file) => {
    if (!file) return;
    fill(counts, ...countsOf(file));
    fill(body, ...hunksOf(file, "Nothing changes."));
  });
  return h("div", "diff", h("div", "diff-head", pathOf(path), counts), body,
    truncated && h("p", "diff-cut", "The change is too large to keep whole. There is more than is shown here."));
}

/** The changes on a session's branch. A file is laid out when it is unfolded, and drawn again only when it has changed. */
export class BranchView {
  #total = h("p", "diffs-total", "Loading…");
  #cut = h("p", { className: "notice warning", hidden: true }, "The diff is too long to show whole. The branch has all of it.");
  #files = h("div", "diffs");
  element = h("div", "diffs", this.#total, this.#cut, this.#files);
  #show = list(this.#files, fileView, ({ file, patch }) => JSON.stringify(file) + patch);

  /** @param {BranchDiff} diff the reply of GET /v1/sessions/{sid}/diff */
  show({ files, patch, truncated }) {
    const patches = patchesByNames(patch);
    fill(this.#total, files.length > 0 ? `${plural(files.length, "file")} changed` : "No file has changed yet.",
      h("span", "diff-counts", ...countsOf({ added: sum(files, "added"), removed: sum(files, "removed") })));
    this.#cut.hidden = !truncated;
    let lines = 0;
    this.#show(files.map((file, i) => ({
      file,
      patch: patches.get(`a/${file.old_path || file.path} b/${file.path}`) ?? "",
      open: (lines += file.added + file.removed) <= unfoldedLines && i < unfoldedFiles,
    })));
  }
}

/**
 * @param {ChangedFile[]} files
 * @param {"added" | "removed"} count
 */
function sum(files, count) {
  return files.reduce((total, file) => total + file[count], 0);
}

/**
 * Cuts git's patch into the parts of its files. One that changes its type, as from a link to a file, has two.
 * @param {string} patch
 */
function patchesByNames(patch) {
  /** @type {Map<string, string>} */
  const patches = new Map();
  for (const part of patch.split(/(?<=\n)(?=diff --git )/)) {
    const names = unquote(part.slice("diff --git ".length, part.indexOf("\n")));
    patches.set(names, (patches.get(names) ?? "") + part);
  }
  return patches;
}

/** @type {Record<string, string>} */
const escapes = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/**
 * Git puts an unusual path in quotes, with C's escapes for its bytes.
 * @param {string} names
 */
function unquote(names) {
  return names.replace(/((?:\\[0-7]{3})+)|\\(.)|"/g, (_, /** @type {string | undefined} */ octals, letter = "") => (octals
    ? new TextDecoder().decode(Uint8Array.from(octals.slice(1).split("\\"), (octal) => parseInt(octal, 8)))
    : escapes[letter] ?? letter));
}

/** @param {{ file: ChangedFile, patch: string, open: boolean }} part */
function fileView({ file, patch, open }) {
  const body = lineBox(file.path);
  async function draw() {
    if (body.hasChildNodes()) return;
    if (file.binary || !patch) return fill(body, h("p", "footnote", file.binary ? "A binary file." : "The diff ends before this file."));
    fill(body, h("p", "footnote", "Loading…"));
    const laidOut = await layOut({ patch });
    fill(body, ...(laidOut ? hunksOf(laidOut, "No line has changed.") : [h("pre", {}, literal(patch))]));
  }
  return h("details", { className: "diff numbered", open, ontoggle: draw },
    h("summary", "diff-head", pathOf(file.old_path ? `${file.old_path} → ${file.path}` : file.path),
      file.status !== "modified" && h("span", "tag", file.status), h("span", "diff-counts", ...countsOf(file))), body);
}

/**
 * @param {Edit | { patch: string }} body
 * @returns {Promise<LaidOut | undefined>} nothing if the server refuses
 */
async function layOut(body) {
  /** @type {{ files: LaidOut[] } | undefined} */
  const reply = await insist("POST", "v1/diff", { body }).catch(() => undefined);
  return reply && { ...reply.files[0], hunks: reply.files.flatMap(({ hunks }) => hunks) };
}

/** @param {string} path */
function lineBox(path) {
  return h("div", { className: "diff-lines", tabIndex: 0, role: "group", ariaLabel: `Changes to ${path}` });
}

/** @param {string} path */
function pathOf(path) {
  return h("code", "diff-path", literal(path));
}

/** @param {{ added: number, removed: number }} counts */
function countsOf({ added, removed }) {
  return [added > 0 && h("span", "hl-added", `+${added}`), removed > 0 && h("span", "hl-removed", `−${removed}`)];
}

/**
 * @param {LaidOut} file
 * @param {string} none what to say if it has no hunk
 */
function hunksOf({ hunks }, none) {
  return hunks.length > 0 ? hunks.map(({ lines }) => h("div", "hunk", ...lines.map(lineOf))) : [h("p", "footnote", none)];
}

/** @param {Line} line */
function lineOf(line) {
  const code = h("code", {}, ...line.spans.map(({ text, style, changed }) => h(changed ? "mark" : "span", style ? `hl-${style}` : "", literal(text))));
  const element = h(!line.old ? "ins" : !line.new ? "del" : "div", "diff-line", code);
  // The style sheet shows these, so that copied lines are only code.
  element.dataset.number = String(line.new ?? line.old);
  code.classList.toggle("no-newline", line.no_newline === true);
  return element;
}
