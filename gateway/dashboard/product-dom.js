// Finds and updates elements.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`The page has no ${type.name} at ${selector}.`);
  return element;
}

/**
 * Leaves equal text alone, since writing it again would announce it again and drop a selection.
 * @param {string} selector
 * @param {string} text
 * @param {ParentNode} within
 */
export function write(selector, text, within = document) {
  const element = find(selector, HTMLElement, within);
  if (element.textContent !== text) element.textContent = text;
  return element;
}

/**
 * Writes into a .money box, whose size is fixed. Long text gets smaller, so that a new price moves nothing.
 * @param {string} selector
 * @param {string} text empty hides the box
 * @param {ParentNode} within
 */
export function writeMoney(selector, text, within = document) {
  show(selector, text !== "", within);
  write(`${selector} > *`, text, within).style.setProperty("--characters", String(text.length));
}

/**
 * @param {string} selector
 * @param {boolean} shown
 * @param {ParentNode} within
 */
export function show(selector, shown, within = document) {
  find(selector, HTMLElement, within).toggleAttribute("hidden", !shown);
}

/**
 * Gives a list a child for each key, in order. A child that stays is not moved, so it keeps the focus.
 * @param {string} list
 * @param {string} template
 * @param {string[]} keys
 * @returns {HTMLElement[]}
 */
export function children(list, template, keys) {
  const parent = find(list, HTMLElement);
  const old = new Map([...parent.children].map((child) => [child.getAttribute("data-key") ?? "", child]));
  const wanted = new Set(keys);
  for (const [key, child] of old) if (!wanted.has(key)) child.remove();
  return keys.map((key, place) => {
    const child = /** @type {HTMLElement} */ (old.get(key) ?? find("*", HTMLElement, find(template, HTMLTemplateElement).content).cloneNode(true));
    if (parent.children[place] !== child) {
      child.dataset.key = key;
      parent.insertBefore(child, parent.children[place] ?? null);
    }
    return child;
  });
}

/**
 * Runs an update, and moves the focus on if that took its element away.
 * @param {() => void} update
 * @param {() => HTMLElement} next
 */
export function keepingFocus(update, next) {
  const focused = document.activeElement;
  update();
  if (focused && focused !== document.body && (!focused.isConnected || focused.closest("[hidden]"))) next().focus();
}

/**
 * Makes a double click, or a key that is held down, count once. The rest would land on whatever took the button's place.
 * Where they began on a button that could not be pressed yet, the one that counts is the first after it can be.
 * @param {string} except where repeats are meant
 */
export function ignoreRepeats(except) {
  /** @type {Element | null} */
  let awaited = null;
  /**
   * @param {Event} event
   * @param {boolean} repeat
   */
  const filter = (event, repeat) => {
    const { target } = event;
    if (!(target instanceof Element) || target.closest(except)) return;
    if (!repeat || target === awaited) {
      awaited = target.ariaDisabled === "true" ? target : null;
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => filter(event, event.detail > 1), true);
  addEventListener("keydown", (event) => event.key === "Enter" && filter(event, event.repeat), true);
}
