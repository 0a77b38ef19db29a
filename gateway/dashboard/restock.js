// Adding stock to a sale, to one of its items or to all that a file lists, and withdrawing it.
import { selectedSale } from "./address.js";
import { get, refusedWith, salePath } from "./api.js";
import { isCatalogue } from "./catalogue.js";
import { Dialog } from "./dialog.js";
import { element, field, find } from "./dom.js";
import { explain } from "./explain.js";
import { count, nameOf, plural } from "./format.js";
import { ItemFileField } from "./item-file.js";
import { mostListed, suggestItems, withID } from "./item-search.js";
/** @import {ItemStock, Sale, Stock} from "./types.js" */

/** @param {ItemStock} item */
const labelOf = (item) => `${nameOf(item)} (${count(item.remaining)} left)`;

/**
 * @param {Dialog} dialog
 * @param {ItemStock[]} items
 * @param {string | undefined} chosen
 * @returns {HTMLSelectElement | HTMLInputElement} the field that has an item's id
 */
function offerItems(dialog, items, chosen) {
  const choice = find(dialog.form, "select", HTMLSelectElement);
  if (items.length > mostListed) {
    const typed = element("input", { name: "item", required: true, value: chosen ?? "", placeholder: "Its id, or part of its name", autocapitalize: "off" });
    choice.replaceWith(typed);
    suggestItems(typed, () => items, labelOf);
    return typed;
  }
  if (items.length > 1) choice.append(element("option", { value: "" }, "Choose an item"));
  choice.append(...items.map((item) => element("option", { value: item.id, selected: item.id === chosen }, labelOf(item))));
  if (!items.length) dialog.part("label:has(select)").remove();
  return choice;
}

/**
 * @param {Dialog} dialog
 * @param {Sale} sale
 */
function offerFile(dialog, sale) {
  return new ItemFileField(dialog.part(".file-slot"), () => ({ sale_id: sale.id }), (any) => {
    const byHand = find(dialog.form, ".by-hand", HTMLFieldSetElement);
    Object.assign(byHand, { disabled: any, hidden: any });
    dialog.form.parentElement?.classList.toggle("large", any);
  });
}

/**
 * The dialog's figures are from when it opened. This renews the chosen one, and adds it to the refusal.
 * @param {Error} refusal
 * @param {Sale} sale
 * @param {HTMLSelectElement | HTMLInputElement} choice
 */
async function withPresentStock(refusal, sale, choice) {
  /** @type {Stock | null} */
  const stock = await get(`${salePath(sale.id)}/stock`).catch(() => null);
  if (!stock) return refusal;
  const item = withID(stock.items ?? [], choice.value);
  if (item && choice instanceof HTMLSelectElement) choice.options[choice.selectedIndex]?.replaceChildren(labelOf(item));
  return new Error(`${explain(refusal)} Free now: ${count((item ?? stock).remaining)}.`);
}

/**
 * @param {Sale} sale
 * @param {Stock} shown
 * @param {string} [chosen] an item
 */
export async function restock(sale, shown, chosen) {
  // The dialog suggests any item with its free units, and only a page of a catalogue has been read.
  /** @type {Stock} */
  const stock = isCatalogue(sale) ? await get(`${salePath(sale.id)}/stock`) : shown;
  if (sale.id !== selectedSale()) return;
  const dialog = new Dialog("restock", `Restock ${nameOf(sale)}`, sale.id);
  const [items, path] = [stock.items ?? [], `${salePath(sale.id)}/adjustments`];
  const [choice, units] = [offerItems(dialog, items, chosen), field(dialog.form, "delta")];
  const file = items.length && chosen === undefined ? offerFile(dialog, sale) : null;
  units.autofocus = chosen !== undefined;
  dialog.show(async () => {
    if (file?.hasFile) {
      const lines = (await file.items()).filter((item) => item.stock > 0).map((item) => ({ item: item.id, delta: item.stock }));
      if (!lines.length) throw new Error("Every item in the file has 0 units.");
      await dialog.postOnce(path, { lines });
      return `Added ${plural(lines.reduce((total, { delta }) => total + delta, 0), "unit")} of ${plural(lines.length, "item")}.`;
    }
    const delta = units.valueAsNumber;
    if (!delta) throw new Error("Enter a number other than 0.");
    const item = withID(items, choice.value);
    if (items.length && !item) throw new Error(`No item has the id “${choice.value}”. Choose one of those that are suggested as you type.`);
    try {
      await dialog.postOnce(path, { delta, item: item?.id });
    } catch (error) {
      throw refusedWith(error, 409) && error.code === "insufficient_stock" ? await withPresentStock(error, sale, choice) : error;
    }
    return `${delta > 0 ? "Added" : "Withdrew"} ${plural(Math.abs(delta), "unit")} of ${nameOf(item ?? sale)}.`;
  });
}
