// A dialog is made for one intention and thrown away with it, so no value, error or key outlives it.
import { Problem, call } from "./api.js";
import { copyOf, find, focusableAround } from "./dom.js";
import { explain, inDoubt } from "./explain.js";
import { notify } from "./notice.js";

/** Fires "changed" whenever a command may have changed what the page shows. */
export const commands = new EventTarget();
export const announceChange = () => void commands.dispatchEvent(new Event("changed"));

/** @param {"all" | "of the sale"} which */
export function closeDialogs(which) {
  for (const dialog of document.querySelectorAll("dialog")) {
    if (which === "all" || dialog.dataset.sale) dialog.close();
  }
}

// crypto.randomUUID is missing from pages served over plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Dialog {
  /** The key of each body that was sent. @type {Map<string, string>} */
  #keys = new Map();
  #node;
  #error;
  /** Whether an attempt may have gone through unseen. */
  doubted = false;

  /**
   * @param {string} name of its template
   * @param {string} title
   * @param {string} [sale] that it belongs to, and closes with
   */
  constructor(name, title, sale = "") {
    this.#node = copyOf(name, HTMLDialogElement);
    this.#node.dataset.sale = sale;
    this.#node.ariaLabel = title;
    this.form = find(this.#node, "form", HTMLFormElement);
    this.#error = this.part(".error");
    this.part("h2").textContent = title;
  }

  /** @param {string} selector */
  part(selector) {
    return find(this.form, selector, HTMLElement);
  }

  /**
   * Posts under a key that is the same for a repeat from this dialog, and for nothing else.
   * @template T
   * @param {string} path
   * @param {object} body
   * @returns {Promise<T>}
   */
  async postOnce(path, body) {
    const idempotencyKey = this.#keys.get(JSON.stringify(body)) ?? newKey();
    this.#keys.set(JSON.stringify(body), idempotencyKey);
    return /** @type {T} */ ((await call("POST", path, { body, idempotencyKey })).answer);
  }

  /** Keeps Enter in a field from submitting, for a step that cannot be undone and whose fields open filled in. */
  requireButton() {
    this.form.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
    });
  }

  /** @param {() => Promise<string>} submit does the work, and says what came of it */
  show(submit) {
    const button = this.part("[type=submit]");
    // The button can appear under the second click of a double click.
    button.addEventListener("click", (event) => {
      if (event.detail > 1) event.preventDefault();
    });
    // The browser cannot point at a field that is folded away, and then says nothing at all.
    this.form.addEventListener("invalid", ({ target }) => {
      if (target instanceof Element) target.closest("details")?.setAttribute("open", "");
    }, true);
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (button.ariaDisabled === "true") return;
      button.ariaDisabled = "true";
      void this.#attempt(submit).finally(() => (button.ariaDisabled = null));
    });
    this.form.addEventListener("input", () => {
      this.#error.textContent = this.doubted ? "The earlier attempt may have gone through. Close this and check before you send something else." : "";
    });
    this.open();
  }

  /** Opens a dialog that has nothing to submit. */
  open() {
    this.part("[data-closes]").addEventListener("click", () => this.#node.close());
    // The key that opened the dialog may still be down.
    this.#node.addEventListener("keydown", (event) => {
      if (event.repeat && event.key === "Enter") event.preventDefault();
    });
    const around = focusableAround(document.activeElement);
    this.#node.addEventListener("close", () => {
      this.#node.remove();
      // The browser returns the focus to the button that opened the dialog, but a refresh may have taken that away.
      if (document.activeElement === document.body) around.find((node) => node.checkVisibility())?.focus({ preventScroll: true });
    });
    document.body.append(this.#node);
    this.#node.showModal();
  }

  /** @param {() => Promise<string>} submit */
  async #attempt(submit) {
    this.#error.textContent = "";
    try {
      const outcome = await submit();
      this.#node.close();
      notify(outcome, "done");
    } catch (error) {
      const unanswered = error instanceof Problem && error.inDoubt;
      this.doubted ||= unanswered;
      if (this.#node.open) this.#error.textContent = explain(error);
      else notify(`${this.#node.ariaLabel}: ${unanswered ? `${inDoubt} Check before you repeat it.` : explain(error)}`, "failed");
    }
    announceChange();
  }
}
