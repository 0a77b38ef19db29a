// The list of sales: newest first, searched and paged by the node.
import { saleLink, selectedSale } from "./address.js";
import { get, refusedWith, salePath } from "./api.js";
import { byId, element, find, keyedList, meter, setBadge, setText } from "./dom.js";
import { explain } from "./explain.js";
import { count, nameOf } from "./format.js";
import { Pager } from "./pager.js";
/** @import {Sale, Stock} from "./types.js" */

const pageSize = 12;
const filter = find(document, "#sale-filter", HTMLInputElement);

/** @type {Sale[]} */
let sales = [];
/** @type {Map<string, Stock>} */
const stocks = new Map();
let hurry = () => {};
/** @type {Pager<string>} */
const pager = new Pager(byId("sale-pages"), () => hurry());

/** @param {() => void} refreshSoon */
export function offerSaleSearch(refreshSoon) {
  hurry = refreshSoon;
  filter.addEventListener("input", () => {
    pager.reset();
    hurry();
  });
}

const showRows = keyedList(byId("sales"), (/** @type {Sale} */ { id }) => id, ({ id }) => {
  const [name, left, state, bar] = [element("strong", { dir: "auto" }), element("span", { className: "note" }), element("span", { className: "badge" }), meter()];
  const link = element("a", { href: saleLink(id), title: id }, name, left, state, bar.node);
  return {
    node: element("li", {}, link),
    update(sale) {
      setText(name, nameOf(sale));
      link.ariaCurrent = String(id === selectedSale());
      const stock = stocks.get(id);
      setText(left, stock ? `${count(stock.remaining)} left` : id);
      if (!stock) return;
      setBadge(state, stock.state);
      bar.fill({ sold: stock.sold, held: stock.held }, stock.total);
    },
  };
});

export const showSales = () => showRows(sales);

/** @returns {Promise<{newest: string, none: boolean}>} the first sale listed, and whether the node has none at all */
export async function refreshSales() {
  const [turns, q, cursor] = [pager.turns, filter.value.trim(), pager.cursor ?? ""];
  let note = "No sale matches.";
  /** @type {{sales: Sale[], next_cursor: string | null}} */
  let page = { sales: [], next_cursor: null };
  try {
    page = await get(`v1/sales?${new URLSearchParams({ order: "newest", limit: String(pageSize), q, cursor, brief: "true" })}`);
  } catch (error) {
    if (!refusedWith(error, 409, 422)) throw error;
    note = explain(error);
  }
  if (turns === pager.turns) {
    sales = page.sales;
    for (const id of stocks.keys()) if (!sales.some((sale) => sale.id === id)) stocks.delete(id);
    pager.arrived(page.next_cursor);
    setText(byId("sales-note"), sales.length || !(q || cursor) ? "" : note);
    showSales();
  }
  return { newest: page.sales[0]?.id ?? "", none: !page.sales.length && !q && !cursor };
}

export async function refreshListedStock() {
  const turns = pager.turns;
  for (const { id } of sales) {
    if (turns !== pager.turns) return;
    try {
      if (id !== selectedSale()) listStock(await get(`${salePath(id)}/stock?brief=true`));
    } catch (error) {
      // A sale that has just been purged leaves the list with the next refresh.
      if (!refusedWith(error, 404, 410)) throw error;
    }
  }
}

/** @param {Stock} stock */
export function listStock(stock) {
  stocks.set(stock.sale_id, stock);
  showSales();
}
