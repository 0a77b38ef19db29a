// The part of the sale's form that lists its items, and the limits over some of them.
import { copyOf, element, field, find, isEdited, keyedList, setText } from "./dom.js";
import { plural } from "./format.js";
import { matching, mostListed } from "./item-search.js";
import { OwnTerms } from "./own-terms.js";
/** @import {PriceFields} from "./price-fields.js" */
/** @import {Item, Limit, Sale} from "./types.js" */

/** @typedef {{node: HTMLElement, id: HTMLInputElement, name: HTMLInputElement, stock: HTMLInputElement, price: HTMLInputElement, own: OwnTerms, item: Item | undefined}} ItemRow */
/** @typedef {{most: HTMLInputElement, chosen: Set<ItemKey>, show: (rows: ItemRow[]) => void}} LimitRow */
/** @typedef {string | ItemRow} ItemKey An item's id, or the row of a new item, whose id may yet change. */

const mostFound = 10;

/** @param {ItemRow} row */
const keyOf = (row) => row.item?.id ?? row;
/** @param {ItemRow} row */
const idOf = ({ item, id }) => item?.id ?? id.value.trim();
/** @param {Limit[]} limits */
const fingerprint = (limits) => JSON.stringify(limits.map(({ items, per_user: most }) => [[...items].sort(), most]));

export class ItemEditor {
  /** @type {Set<ItemRow>} */
  #items = new Set();
  /** @type {Set<LimitRow>} */
  #limits = new Set();
  #form;
  #sale;
  #prices;
  #counted;

  /**
   * @param {HTMLFormElement} form
   * @param {Sale | null} sale null for a new one
   * @param {PriceFields} prices
   * @param {(any: boolean) => void} counted hears whether there are items
   */
  constructor(form, sale, prices, counted) {
    this.#form = form;
    this.#sale = sale;
    this.#prices = prices;
    this.#counted = counted;
    // A sale that was created without items cannot gain any.
    this.#part(".items").hidden = sale !== null && !sale.items;
    const items = sale?.items ?? [];
    if (items.length > mostListed) this.#offerSearch(items);
    else for (const item of items) this.#addItem(item);
    for (const limit of sale?.limits ?? []) this.#addLimit(limit);
    this.#part(".add-item").addEventListener("click", () => this.#addItem().id.focus());
    this.#part(".add-limit").addEventListener("click", () => this.#addLimit().most.focus());
    this.#refresh();
  }

  /** @param {string} selector */
  #part(selector) {
    return find(this.#form, selector, HTMLElement);
  }

  #refresh() {
    for (const limit of this.#limits) limit.show([...this.#items]);
    this.#part(".add-limit").hidden = !this.hasItems;
    this.#counted(this.hasItems);
  }

  get hasItems() {
    return this.#items.size > 0 || Boolean(this.#sale?.items);
  }

  /**
   * Lists only the items that are searched for, and those that have been edited.
   * @param {Item[]} items
   */
  #offerSearch(items) {
    const text = field(this.#form, "find_item");
    this.#part(".find-item").hidden = false;
    setText(this.#part(".find-item span"), `Find among ${plural(items.length, "item")}, to edit some or to tick them in a limit`);
    text.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
    text.addEventListener("input", () => {
      for (const row of this.#items) {
        if (!row.item || row.own.edited || [row.name, row.price].some(isEdited)) continue;
        this.#items.delete(row);
        row.node.remove();
      }
      const listed = new Set([...this.#items].map(keyOf));
      for (const item of text.value.trim() ? matching(items, text.value).slice(0, mostFound) : []) {
        if (!listed.has(item.id)) this.#addItem(item);
      }
      this.#refresh();
    });
  }

  /**
   * @param {HTMLElement} node
   * @param {() => void} forget
   */
  #offerRemoval(node, forget) {
    find(node, "button", HTMLElement).addEventListener("click", () => {
      forget();
      node.remove();
      this.#refresh();
      this.#part(".add-item").focus();
      this.#form.dispatchEvent(new Event("input"));
    });
  }

  /** @param {Item} [item] one that the sale has */
  #addItem(item) {
    const node = copyOf("item", HTMLElement);
    const row = {
      node, item, id: field(node, "item_id"), name: field(node, "item_name"), stock: field(node, "item_stock"), price: field(node, "item_price"),
      own: new OwnTerms(node, item),
    };
    this.#offerRemoval(node, () => this.#items.delete(row));
    if (this.#sale) row.stock.parentElement?.remove();
    if (item) {
      Object.assign(row.id, { value: item.id, readOnly: true });
      row.name.value = item.name;
      row.name.defaultValue = row.name.value;
      this.#prices.fill(row.price, item.price);
      find(node, "button", HTMLElement).remove();
    }
    row.id.addEventListener("input", () => this.#refresh());
    this.#items.add(row);
    this.#part(".item-rows").append(node);
    if (!item) this.#refresh();
    return row;
  }

  /** @param {Limit} [limit] one that the sale has */
  #addLimit(limit) {
    const node = copyOf("limit", HTMLElement);
    /** @type {Set<ItemKey>} */
    const chosen = new Set(limit?.items);
    const legend = find(node, "legend", HTMLElement);
    const countChosen = () => this.#part(".find-item").hidden || setText(legend, `Over ${plural(chosen.size, "item")} together`);
    countChosen();
    const show = keyedList(find(node, ".choices", HTMLElement), (/** @type {ItemRow} */ item) => item, (item) => {
      const [box, label] = [element("input", { type: "checkbox", checked: chosen.has(keyOf(item)) }), element("bdi")];
      box.addEventListener("change", () => {
        if (box.checked) chosen.add(keyOf(item));
        else chosen.delete(keyOf(item));
        countChosen();
      });
      return { node: element("label", { className: "check" }, box, label), update: () => setText(label, idOf(item) || "(no id yet)") };
    });
    const row = { most: field(node, "per_user"), chosen, show };
    row.most.value = String(limit?.per_user ?? 1);
    this.#offerRemoval(node, () => this.#limits.delete(row));
    this.#limits.add(row);
    this.#part(".limit-rows").append(node);
    show([...this.#items]);
    return row;
  }

  /**
   * @param {ItemRow} row
   * @returns {object[]} a new item or what has changed of an old one, if anything
   */
  #changeOf(row) {
    const change = {
      ...((!row.item || isEdited(row.name)) && { name: row.name.value.trim() }),
      ...(!this.#sale && { stock: row.stock.valueAsNumber }),
      ...this.#prices.changeOf(row.price, `Price of ${idOf(row)}`, row.item?.price),
      ...row.own.changes(),
    };
    return Object.keys(change).length ? [{ id: idOf(row), ...change }] : [];
  }

  /** The terms items and limits, each only if it has changed. */
  changes() {
    const rows = [...this.#items];
    const [old, added] = [this.#sale?.items?.map(({ id }) => id) ?? [], rows.filter(({ item }) => !item)];
    const twice = added.map(idOf).find((id, i, ids) => old.includes(id) || ids.indexOf(id) !== i);
    if (twice !== undefined) throw new Error(`Two items have the id “${twice}”.`);
    const items = rows.flatMap((row) => this.#changeOf(row));
    const limits = [...this.#limits].map(({ most, chosen }) => ({
      items: [...old.filter((id) => chosen.has(id)), ...added.filter((row) => chosen.has(row)).map(idOf)],
      per_user: most.valueAsNumber,
    }));
    if (limits.some((limit) => !limit.items.length)) throw new Error("Tick at least one item for each limit, or remove the limit.");
    return { ...(items.length > 0 && { items }), ...(fingerprint(limits) !== fingerprint(this.#sale?.limits ?? []) && { limits }) };
  }
}
