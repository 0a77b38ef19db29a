// Adding stock to a sale or to one of its items, and withdrawing it.
import { salePath } from "./api.js";
import { Dialog } from "./dialog.js";
import { element, field, find } from "./dom.js";
import { count, nameOf, plural } from "./format.js";
/** @import {Sale, Stock} from "./types.js" */

/**
 * @param {Sale} sale
 * @param {Stock} stock
 * @param {string} [chosen] an item
 */
export function restock(sale, stock, chosen) {
  const dialog = new Dialog("restock", `Restock ${nameOf(sale)}`, sale.id);
  const [choice, units] = [find(dialog.form, "select", HTMLSelectElement), field(dialog.form, "delta")];
  const items = stock.items ?? [];
  if (items.length > 1) choice.append(element("option", { value: "" }, "Choose an item"));
  choice.append(...items.map((item) => element("option", { value: item.id, selected: item.id === chosen }, `${nameOf(item)} (${count(item.remaining)} left)`)));
  if (!items.length) dialog.part("label:has(select)").remove();
  units.autofocus = chosen !== undefined;
  dialog.show(async () => {
    const delta = units.valueAsNumber;
    if (!delta) throw new Error("Enter a number other than 0.");
    const item = items.find(({ id }) => id === choice.value);
    await dialog.postOnce(`${salePath(sale.id)}/adjustments`, { delta, item: item?.id });
    return `${delta > 0 ? "Added" : "Withdrew"} ${plural(Math.abs(delta), "unit")} of ${nameOf(item ?? sale)}.`;
  });
}
