// Two ways to show new content and leave the reader's selection, scrolling and focus where they are.

/**
 * Makes an element's content equal to another's, and touches only what differs. Buttons are left as they are, with their state.
 * @param {Element} shown
 * @param {ParentNode} wanted gives up the nodes that are new
 */
export function patch(shown, wanted) {
  const olds = [...shown.childNodes];
  const news = [...wanted.childNodes];
  news.forEach((next, i) => {
    const old = olds[i];
    if (!old) shown.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old instanceof Text && next instanceof Text) setText(old, next.data);
    else if (old instanceof Element && next instanceof Element && old.localName !== "button" && !old.isEqualNode(next)) {
      for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, next);
    }
  });
  for (const old of olds.slice(news.length)) old.remove();
}

/**
 * Changes a text from where it differs, which keeps a selection before that.
 * @param {Text} node
 * @param {string} text
 */
export function setText(node, text) {
  const { data } = node;
  if (data === text) return;
  let same = 0;
  while (same < data.length && data[same] === text[same]) same++;
  node.replaceData(same, data.length - same, text.slice(same));
}

/**
 * Lets an element take the place of one like it, with what the reader has unfolded, scrolled, focused and selected in that.
 * @param {Element} old
 * @param {Element} next
 * @param {() => void} swap puts next on the page and takes old away
 */
export function succeed(old, next, swap) {
  /** @type {(node: Node | null | undefined) => Node | undefined} the node at the same place in next */
  const twin = (node) => (node === old ? next : node?.parentNode ? twin(node.parentNode)?.childNodes[[...node.parentNode.childNodes].indexOf(/** @type {ChildNode} */ (node))] : undefined);

  const folds = old.querySelectorAll("details");
  next.querySelectorAll("details").forEach((details, i) => (details.open = folds[i]?.open ?? false));
  const scrolled = [...old.querySelectorAll("pre, table")].map((box) => ({ box: twin(box), left: box.scrollLeft, top: box.scrollTop }));
  const focused = twin(document.activeElement);
  const selection = getSelection();
  const [anchor, focus] = [twin(selection?.anchorNode), twin(selection?.focusNode)];
  const { anchorOffset = 0, focusOffset = 0 } = selection ?? {};
  swap();
  for (const { box, left, top } of scrolled) if (box instanceof Element && left + top) box.scrollTo(left, top);
  if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  if (anchor && focus) selection?.setBaseAndExtent(anchor, Math.min(anchorOffset, lengthOf(anchor)), focus, Math.min(focusOffset, lengthOf(focus)));
}

/** @param {Node} node */
function lengthOf(node) {
  return node instanceof Text ? node.length : node.childNodes.length;
}
