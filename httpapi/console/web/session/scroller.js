import { h } from "../lib/dom.js";
import { noteMoves } from "../lib/steady.js";
import { iconButton } from "../lib/widgets.js";

/** How far from the end, in pixels, still counts as being there. */
const slack = 40;

/** A scrolling column that keeps to its end as it grows, unless its reader has scrolled up or is working in it. */
export class Scroller {
  #following = true;
  #pressed = false;
  /** The edges of the view, when it was last looked at. */
  #last = { top: 0, bottom: 0 };
  /** @type {Range | Element | undefined} what to show once the column is on the page */
  #opening;
  #jump = iconButton("down", "Go to the end", () => this.toEnd());

  /**
   * @param {HTMLElement} content
   * @param {AbortSignal} signal
   */
  constructor(content, signal) {
    this.element = h("div", { className: "scroll follows", tabIndex: 0, onscroll: () => this.#look() }, content, h("div", "jump", this.#jump));
    this.#jump.hidden = true;
    const follow = () => (this.#opening ? this.#open(this.#opening) : this.#following && !this.#pressed ? this.toEnd() : this.#look());
    const sizes = new ResizeObserver(follow);
    sizes.observe(content);
    sizes.observe(this.element);
    // What is removed pulls the view up. That must be seen before more is added, or it would pass for a scroll.
    const removals = new MutationObserver((changes) => changes.some(({ removedNodes }) => removedNodes.length > 0) && this.#look());
    removals.observe(content, { subtree: true, childList: true });
    signal.addEventListener("abort", () => [sizes, removals].forEach((observer) => observer.disconnect()));

    // What the reader presses, selects or unfolds stays where it is.
    content.addEventListener("pointerdown", () => (this.#pressed = true));
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (this.#pressed = false), { signal });
    content.addEventListener("click", ({ target }) => {
      if ((target instanceof Element && target.closest("summary")) || getSelection()?.type === "Range") this.#following = false;
    });
    // A key scrolls smoothly, and its first step would be undone.
    this.element.addEventListener("keydown", ({ key, target }) => {
      if (target === this.element && this.element.scrollTop > 0 && ["PageUp", "Home", "ArrowUp"].includes(key)) this.#following = false;
    });
  }

  toEnd() {
    this.#following = true;
    this.element.scrollTop = this.element.scrollHeight;
    this.#look();
    noteMoves();
  }

  /** Stops keeping to the end, until the reader next comes to it. */
  stay() {
    this.#following = false;
  }

  /** @param {Range | Element} place to start at, in place of the end */
  openAt(place) {
    this.#opening = place;
  }

  /** @param {Range | Element} place */
  #open(place) {
    this.#opening = undefined;
    // A long message or output scrolls by itself, within the column.
    const node = place instanceof Range ? place.startContainer : place;
    for (let box = node.parentElement; box && this.element.contains(box); box = box.parentElement) {
      box.scrollTop += place.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
    }
    this.#look();
    this.stay();
    this.element.focus({ preventScroll: true });
  }

  /**
   * Makes a change above what is in view, without moving that.
   * @param {() => void} change
   */
  keepPlace(change) {
    const fromEnd = this.element.scrollHeight - this.element.scrollTop;
    change();
    this.element.scrollTop = this.element.scrollHeight - fromEnd;
  }

  /** A scroll moves both edges of the view. A change of its height, as when the tray shrinks, moves one. */
  #look() {
    const { scrollTop: top, scrollHeight, clientHeight } = this.element;
    const bottom = top + clientHeight;
    const near = scrollHeight - bottom < slack;
    if (near && top > this.#last.top) this.#following = true;
    else if (!near && top < this.#last.top && bottom < this.#last.bottom - 1) this.#following = false;
    this.#last = { top, bottom };
    this.#jump.hidden = this.#following || near;
  }
}
