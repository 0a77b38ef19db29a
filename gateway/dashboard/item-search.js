// Finding items in a sale that may have thousands.
import { element } from "./dom.js";

/** A form lists a sale's items only up to this many. Beyond that, people search for them. */
export const mostListed = 50;
const mostSuggested = 20;

/** @param {string} text */
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/**
 * The items whose id and name have every word of a text, in any case. One with exactly that id comes first.
 * @template {{id: string, name: string}} T
 * @param {T[]} items
 * @param {string} text
 */
export function matching(items, text) {
  const wanted = plain(text).split(/\s+/).filter(Boolean);
  if (!wanted.length) return items;
  const found = items.filter(({ id, name }) => {
    const searched = plain(`${id} ${name}`);
    return wanted.every((word) => searched.includes(word));
  });
  const exact = withID(found, text);
  return exact ? [exact, ...found.filter((item) => item !== exact)] : found;
}

/**
 * @template {{id: string}} T
 * @param {T[]} items
 * @param {string} typed
 */
export function withID(items, typed) {
  const lower = typed.trim().toLowerCase();
  return items.find(({ id }) => id === typed) ?? items.find(({ id }) => id.toLowerCase() === lower);
}

let lists = 0;

/**
 * Has a field for an item's id suggest those that match what is typed.
 * @template {{id: string, name: string}} T
 * @param {HTMLInputElement} input
 * @param {() => T[]} items
 * @param {(item: T) => string} labelOf
 */
export function suggestItems(input, items, labelOf) {
  const list = element("datalist", { id: `suggested-items-${++lists}` });
  input.after(list);
  input.setAttribute("list", list.id);
  input.addEventListener("input", () => {
    list.replaceChildren(...matching(items(), input.value).slice(0, mostSuggested).map((item) => element("option", { value: item.id }, labelOf(item))));
  });
}
