// Steps back and forth through a list whose pages are known by cursors.
import { find, setShown, setText } from "./dom.js";
import { count } from "./format.js";

/** @template Cursor */
export class Pager {
  /** The cursors of the pages after the first, up to the one on show. @type {Cursor[]} */
  #trail = [];
  /** @type {Cursor | null} */
  #next = null;
  #node;
  #back;
  #on;
  /** Grows whenever another page is wanted, so that a late answer can be told from a current one. */
  turns = 0;

  /**
   * @param {HTMLElement} node
   * @param {() => void} turned
   */
  constructor(node, turned) {
    this.#node = node;
    this.#back = find(node, ".back", HTMLElement);
    this.#on = find(node, ".on", HTMLElement);
    /** @param {Cursor[]} trail */
    const turn = (trail) => {
      this.#go(trail);
      turned();
    };
    this.#back.addEventListener("click", () => {
      if (this.#trail.length) turn(this.#trail.slice(0, -1));
    });
    this.#on.addEventListener("click", () => {
      if (this.#next !== null) turn([...this.#trail, this.#next]);
    });
  }

  /** Null on the first page. */
  get cursor() {
    return this.#trail.at(-1) ?? null;
  }

  reset() {
    this.#go([]);
  }

  /** @param {Cursor[]} trail */
  #go(trail) {
    this.#trail = trail;
    this.#next = null;
    this.#on.ariaDisabled = "true";
    this.turns++;
  }

  /** @param {Cursor | null} next of the page that has arrived */
  arrived(next) {
    this.#next = next;
    this.#back.ariaDisabled = String(!this.#trail.length);
    this.#on.ariaDisabled = String(next === null);
    setText(find(this.#node, ".note", HTMLElement), `Page ${count(this.#trail.length + 1)}`);
    setShown(this.#node, next !== null || this.#trail.length > 0);
  }
}
