// Building and updating the page. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Leaving unchanged text alone keeps a selection, and keeps a screen reader from repeating it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setBadge(node, state) {
  node.dataset.state = state;
  setText(node, words(state));
  return node;
}

// Keeps one child for each key, so that focus survives a refresh. build returns {node, update}.
export function keyedList(parent, build) {
  let rows = new Map();
  return (items, keyOf) => {
    const kept = new Map(items.map((item) => [keyOf(item), rows.get(keyOf(item)) ?? build(item)]));
    for (const [key, row] of rows) if (!kept.has(key)) row.node.remove();
    items.forEach((item, index) => {
      const row = kept.get(keyOf(item));
      row.update(item);
      if (parent.children[index] !== row.node) parent.insertBefore(row.node, parent.children[index] ?? null);
    });
    rows = kept;
  };
}

// A bar of sold, held and remaining units.
export function meter() {
  const tones = ["sold", "held", "remaining"];
  const parts = tones.map((tone) => element("span", { className: `tone-${tone}` }));
  return {
    node: element("span", { className: "meter" }, ...parts),
    fill(units, whole) {
      parts.forEach((part, i) => (part.style.flexBasis = `${(100 * (units[tones[i]] ?? 0)) / (whole || 1)}%`));
    },
  };
}

// Runs what a button does, once at a time, and shows a failure. A disabled button would lose the focus.
export async function act(button, errorNode, action) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  errorNode.textContent = "";
  try {
    await action();
  } catch (error) {
    errorNode.textContent = error.message;
  } finally {
    button.ariaDisabled = null;
  }
}

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const instant = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = (number) => whole.format(number);
export const compact = (number) => short.format(number);
export const moment = (time) => instant.format(new Date(time));
export const timeOfDay = (time) => new Date(time).toLocaleTimeString();
export const words = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// Rounds down, so that 100% means all.
export const percent = (part, total) => `${total ? Math.floor((100 * part) / total) : 0}%`;
