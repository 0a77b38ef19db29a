// Building and updating the page. Strings only ever become text nodes, never markup.
import { Problem } from "./api.js";
import { explain } from "./explain.js";
import { words } from "./format.js";

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(parent, selector, type) {
  const node = parent.querySelector(selector);
  if (!(node instanceof type)) throw new TypeError(`the page has no ${type.name} at ${selector}`);
  return node;
}

/** @param {string} id */
export const byId = (id) => find(document, `#${id}`, HTMLElement);

/**
 * @param {ParentNode} parent
 * @param {string} name
 */
export const field = (parent, name) => find(parent, `[name="${name}"]`, HTMLInputElement);

/** @param {HTMLInputElement} input */
export const isEdited = (input) => input.value !== input.defaultValue;

/**
 * @template {Element} T
 * @param {string} name of a template
 * @param {new () => T} type
 */
export const copyOf = (name, type) => find(document.importNode(find(document, `#${name}-template`, HTMLTemplateElement).content, true), "*", type);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, properties);
  node.append(...children);
  return node;
}

/**
 * A cell that carries its column's name, for a screen too narrow for columns.
 * @param {string} label
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function cell(label, className, ...children) {
  const node = element("td", { className }, ...children);
  if (label) node.dataset.label = label;
  return node;
}

/**
 * Leaving unchanged text alone keeps a selection, and keeps a screen reader from repeating it.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * @param {HTMLElement} node
 * @param {string} state
 */
export function setBadge(node, state) {
  node.dataset.state = state;
  setText(node, words(state));
}

/**
 * The elements around a node that can take the focus, nearest first.
 * @param {Element | null} node
 * @returns {HTMLElement[]}
 */
export function focusableAround(node) {
  const around = node?.parentElement?.closest("[tabindex]");
  return around instanceof HTMLElement ? [around, ...focusableAround(around)] : [];
}

/**
 * Hands the focus to what surrounds a node that is about to go, so that the keyboard keeps its place.
 * @param {HTMLElement} node
 */
function releaseFocus(node) {
  if (node.contains(document.activeElement)) focusableAround(node)[0]?.focus({ preventScroll: true });
}

/**
 * @param {HTMLElement} node
 * @param {boolean} shown
 */
export function setShown(node, shown) {
  if (!shown) releaseFocus(node);
  node.hidden = !shown;
}

/**
 * @template T
 * @typedef {{node: HTMLElement, update: (item: T) => void}} Row
 */

/**
 * Keeps one child for each key, so that focus survives a refresh.
 * @template T, Key
 * @param {HTMLElement} parent
 * @param {(item: T) => Key} keyOf
 * @param {(item: T) => Row<T>} build
 * @returns {(items: T[]) => void}
 */
export function keyedList(parent, keyOf, build) {
  /** @type {Map<Key, Row<T>>} */
  const rows = new Map();
  return (items) => {
    const kept = new Set(items.map(keyOf));
    for (const [key, row] of rows) {
      if (kept.has(key)) continue;
      releaseFocus(row.node);
      row.node.remove();
      rows.delete(key);
    }
    items.forEach((item, index) => {
      const row = rows.get(keyOf(item)) ?? build(item);
      rows.set(keyOf(item), row);
      row.update(item);
      if (parent.children[index] === row.node) return;
      const focused = document.activeElement;
      parent.insertBefore(row.node, parent.children[index] ?? null);
      if (focused instanceof HTMLElement && row.node.contains(focused)) focused.focus({ preventScroll: true });
    });
  };
}

/** A bar of sold, held and remaining units. */
export function meter() {
  const parts = ["sold", "held", "remaining"].map((tone) => ({ tone, part: element("span", { className: `tone-${tone}` }) }));
  return {
    node: element("span", { className: "meter" }, ...parts.map(({ part }) => part)),
    /**
     * @param {Record<string, number>} units
     * @param {number} whole
     */
    fill(units, whole) {
      for (const { tone, part } of parts) part.style.flexBasis = `${(100 * (units[tone] ?? 0)) / (whole || 1)}%`;
    },
  };
}

/** The nodes that show a failure to reach the node, with what they say. @type {Map<HTMLElement, string>} */
const outageErrors = new Map();

/**
 * @param {HTMLElement} node
 * @param {unknown} error
 */
export function showError(node, error) {
  setText(node, explain(error));
  if (error instanceof Problem && error.status === 0 && !error.inDoubt) outageErrors.set(node, explain(error));
}

/** Called whenever the node answers. */
export function clearOutageErrors() {
  for (const [node, text] of outageErrors) if (node.textContent === text) node.textContent = "";
  outageErrors.clear();
}

/**
 * Has a button do one thing at a time, and show a failure. A disabled button would lose the focus.
 * @param {HTMLElement} button
 * @param {HTMLElement} errorNode
 * @param {() => Promise<void>} action
 */
export function onPress(button, errorNode, action) {
  button.addEventListener("click", (event) => {
    const secondOfDoubleClick = event.detail > 1;
    if (secondOfDoubleClick || button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    errorNode.textContent = "";
    action()
      .catch((/** @type {unknown} */ error) => showError(errorNode, error))
      .finally(() => (button.ariaDisabled = null));
  });
}
