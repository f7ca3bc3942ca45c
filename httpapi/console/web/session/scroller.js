import { h } from "../lib/dom.js";
import { noteMoves } from "../lib/steady.js";
import { iconButton } from "../lib/widgets.js";

/** How far from the end, in pixels, still counts as being there. */
const slack = 40;

/** A scrolling column that keeps to its end as it grows, unless its reader has scrolled up. */
export class Scroller {
  #following = true;
  #lastTop = 0;
  #jump = iconButton("down", "Go to the end", () => this.toEnd());

  /**
   * @param {HTMLElement} content
   * @param {AbortSignal} signal
   */
  constructor(content, signal) {
    this.element = h("div", { className: "scroll", onscroll: () => this.#scrolled() }, content, h("div", "jump", this.#jump));
    this.#jump.hidden = true;
    const sizes = new ResizeObserver(() => (this.#following ? this.toEnd() : this.#scrolled()));
    sizes.observe(content);
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
    // What the reader unfolds should stay where it is.
    content.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary")) this.#following = false;
    });
  }

  toEnd() {
    this.#following = this.#jump.hidden = true;
    this.element.scrollTop = this.element.scrollHeight;
    this.#lastTop = this.element.scrollTop;
    noteMoves();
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

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    if (scrollHeight - scrollTop - clientHeight < slack) this.#following = true;
    else if (scrollTop < this.#lastTop) this.#following = false;
    this.#lastTop = scrollTop;
    this.#jump.hidden = this.#following;
  }
}
