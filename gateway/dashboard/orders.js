// Searching the orders, and keeping the page of them that is on show fresh.
import { selectedSale } from "./address.js";
import { get, refusedWith } from "./api.js";
import { byId, element, field, find, keyedList, setShown, setText } from "./dom.js";
import { explain } from "./explain.js";
import { nameOf, plural } from "./format.js";
import { mostListed, suggestItems, withID } from "./item-search.js";
import { orderRow } from "./order-row.js";
import { Pager } from "./pager.js";
/** @import {Item, Order} from "./types.js" */

/** @typedef {Record<string, string>} Query */

const pageSize = 100;
const form = find(document, "#order-search", HTMLFormElement);
const [status, item] = [find(form, "[name=status]", HTMLSelectElement), find(form, "[name=item]", HTMLSelectElement)];
const [text, everywhere, typedItem] = [field(form, "text"), field(form, "everywhere"), field(form, "item_id")];

/** The queries of the first page. Those of a later page are the ones that had more, with their cursors. @type {Query[]} */
let search = [];
let readings = 0;
/** @type {Pager<Query[]>} */
const pager = new Pager(byId("order-pages"), () => load());

const showRows = keyedList(byId("orders"), (/** @type {Order} */ { id }) => id, orderRow);
const showOptions = keyedList(item, (/** @type {Item} */ { id }) => id, ({ id }) => {
  const node = element("option", { value: id });
  return { node, update: (choice) => setText(node, nameOf(choice)) };
});

/** The items, where they are too many for a list. @type {Item[]} */
let manyItems = [];
suggestItems(typedItem, () => manyItems, nameOf);

const chosenItem = () => item.value || (withID(manyItems, typedItem.value)?.id ?? typedItem.value.trim());

/** @param {Item[]} items of the selected sale */
export function offerItems(items) {
  const many = items.length > mostListed;
  manyItems = many ? items : [];
  showOptions([{ id: "", name: "Any item", stock: 0 }, ...(many ? [] : items)]);
  setShown(item, items.length > 0 && !many);
  setShown(typedItem, many);
}

/**
 * The node filters by one field at a time, so text that could be in any of three takes a query for each.
 * @returns {Query[]}
 */
function queries() {
  const filters = { sale_id: everywhere.checked ? "" : selectedSale(), status: status.value, item: chosenItem(), order: "newest", ahead: "true", limit: String(pageSize) };
  if (!text.value.trim()) return [filters];
  // Spaces around it mostly come from pasting, but may be part of an id.
  const spellings = [...new Set([text.value.trim(), text.value])];
  return spellings.flatMap((spelling) => ["user_id", "reference", "id"].map((name) => ({ ...filters, [name]: spelling })));
}

function startSearch() {
  search = queries();
  pager.reset();
  pager.arrived(null);
  byId("order-error").textContent = "";
  byId("order-table").classList.toggle("everywhere", everywhere.checked);
  show([], "Searching…");
}

export function resetOrders() {
  form.reset();
  startSearch();
}

/**
 * @param {Order[]} orders
 * @param {string} note
 */
function show(orders, note) {
  setShown(byId("order-table"), orders.length > 0);
  byId("order-table").classList.toggle("no-money", orders.every(({ currency, amount }) => !currency && amount == null));
  showRows(orders);
  setText(byId("orders-note"), note);
}

/**
 * @param {Query} query
 * @returns {Promise<{orders: Order[], next_cursor: string | null}>}
 */
async function readPage(query) {
  try {
    return await get(`v1/orders?${new URLSearchParams(query)}`);
  } catch (error) {
    // Text that cannot be an id of this kind matches nothing, and nor does a purged sale.
    if (refusedWith(error, 404, 410, 422)) return { orders: [], next_cursor: null };
    throw error;
  }
}

/**
 * @param {boolean} more
 * @param {number} found
 */
function describe(more, found) {
  if (found) return `${plural(found, "order")}${more || pager.cursor ? " on this page" : ""}`;
  const query = search[0] ?? {};
  if (query.user_id && query.sale_id) return "No order in this sale matches. Tick “All sales” to look further.";
  return query.user_id || query.status || query.item ? "No order matches." : "No orders yet.";
}

export async function refreshOrders() {
  const [turns, reading] = [pager.turns, ++readings];
  /** @type {Map<string, Order>} */
  const found = new Map();
  const next = [];
  for (const query of pager.cursor ?? search) {
    const { orders, next_cursor: cursor } = await readPage(query);
    for (const order of orders) found.set(order.id, order);
    if (cursor) next.push({ ...query, cursor });
  }
  if (turns !== pager.turns || reading !== readings) return;
  pager.arrived(next.length ? next : null);
  // The table is only roughly in order of time, and a search may have several queries.
  show([...found.values()].sort((a, b) => b.created_at.localeCompare(a.created_at)), describe(next.length > 0, found.size));
}

function load() {
  byId("order-table").scrollTop = 0;
  refreshOrders().catch((/** @type {unknown} */ error) => setText(byId("orders-note"), explain(error)));
}

function searchNow() {
  startSearch();
  load();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  searchNow();
});
for (const control of [status, item, typedItem, everywhere]) control.addEventListener("change", searchNow);
text.addEventListener("input", () => {
  if (!text.value) searchNow();
});
