// A press must land on what the user chose. A control that was just pressed, or has just come to where
// another one or a press was, is dimmed and takes no press until the user can have seen it.

/** How long a place stays closed, in milliseconds. It is longer than a slow double tap. */
const pause = 1000;

const controls = /** @type {HTMLCollectionOf<HTMLElement>} */ (document.getElementsByClassName("steady"));

/** @type {Map<HTMLElement, DOMRect>} where each control was last seen */
let places = new Map();

/** @type {Set<{ place: DOMRect, left?: HTMLElement, held?: Element }>} closed to all but the control that left it; a held control waits wherever it is */
const closed = new Set();

/**
 * Marks a control whose action cannot be taken back. Draw it anew whenever it comes to mean another item.
 * @template {HTMLElement} Control
 * @param {Control} control
 */
export function steady(control) {
  control.classList.add("steady");
  return control;
}

/**
 * Dims the controls of a view that appears unasked, since a press that comes at once was meant for what was there before.
 * @template {HTMLElement} View
 * @param {View} view
 */
export function unasked(view) {
  for (const control of view.querySelectorAll(".steady")) {
    control.ariaDisabled = "true";
    close({ place: new DOMRect(), held: control });
  }
  return view;
}

/** Looks for controls that have moved. Changes to the page are noticed anyway; code that scrolls it calls this. */
export function noteMoves() {
  const before = places;
  places = measure();
  for (const [control, place] of before) {
    const now = places.get(control);
    if (now?.x !== place.x || now.y !== place.y) close({ place, left: control });
  }
  dim();
}

function measure() {
  const all = [...controls].map((control) => /** @type {const} */ ([control, control.getBoundingClientRect()]));
  return new Map(all.filter(([, { width, top, bottom }]) => width > 0 && bottom > 0 && top < innerHeight));
}

/** @param {{ place: DOMRect, left?: HTMLElement, held?: Element }} closure */
function close(closure) {
  closed.add(closure);
  setTimeout(() => {
    closed.delete(closure);
    dim();
  }, pause);
}

function dim() {
  for (const control of controls) {
    const now = places.get(control);
    const waits = [...closed].some(({ place, left, held }) => held === control || (now && left !== control && overlap(place, now)));
    if (waits !== Boolean(control.ariaDisabled)) control.ariaDisabled = waits ? "true" : null;
  }
}

/**
 * @param {DOMRect} a
 * @param {DOMRect} b
 */
function overlap(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

let frame = 0;
new MutationObserver(() => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(noteMoves);
}).observe(document.body, { subtree: true, childList: true, characterData: true, attributeFilter: ["hidden", "open"] });

// What the user moves, they expect to move.
for (const type of ["scroll", "resize"]) {
  addEventListener(type, () => {
    places = measure();
    dim();
  }, { capture: true });
}

addEventListener("click", (event) => {
  const control = event.target instanceof Element && event.target.closest(".steady");
  // Enter in a field clicks its form's button, but goes where the user is writing.
  const byEnter = event.detail === 0 && document.activeElement?.matches("input");
  if (byEnter) return;
  if (!(control instanceof HTMLElement)) {
    // The first half of a double click may uncover a control, as by closing the drawer or opening a dialog.
    close({ place: new DOMRect(event.clientX, event.clientY, 1, 1) });
    return dim();
  }
  noteMoves();
  if (control.ariaDisabled) {
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  close({ place: control.getBoundingClientRect(), held: control });
  dim();
}, { capture: true });
