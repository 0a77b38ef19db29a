// Price, stock, line and refusals for the items of the selected sale, a page at a time.
import { refusalsOf } from "./demand.js";
import { byId, cell, element, field, find, keyedList, meter, setBadge, setShown, setText } from "./dom.js";
import { count, nameOf, plural, sum, words } from "./format.js";
import { matching } from "./item-search.js";
import { money } from "./money.js";
import { Pager } from "./pager.js";
import { restock } from "./restock.js";
/** @import {ItemStock, Sale, Stock} from "./types.js" */

/** @typedef {{sale: Sale, stock: Stock, item: ItemStock}} Entry */

const pageSize = 50;
/** With fewer items, there is nothing to search for. */
const searchFrom = 10;
const search = find(document, "#item-search", HTMLFormElement);
const [text, soldOut] = [field(search, "text"), field(search, "sold_out")];
/** Its cursor is the index of a page's first item. @type {Pager<number>} */
const pager = new Pager(byId("item-pages"), turn);

/** @type {{sale: Sale, stock: Stock} | null} */
let shown = null;

const showRows = keyedList(byId("items"), (/** @type {Entry} */ { sale, item }) => `${sale.id}/${item.id}`, (entry) => {
  const [name, id, bar] = [element("bdi"), element("bdi", { className: "note" }), meter()];
  const [remaining, held, sold] = [cell("Remaining", "number"), cell("Held", "number"), cell("Sold", "number")];
  const [waiting, refused] = [cell("Waiting", "number"), cell("Refused", "number")];
  const state = element("span", { className: "badge" });
  const price = cell("Price", "number priced whole");
  const reasons = cell("", "note whole");
  const button = element("button", { className: "small" }, "Restock");
  button.dataset.needs = "admin";
  let latest = entry;
  button.addEventListener("click", () => restock(latest.sale, latest.stock, latest.item.id));
  return {
    node: element("tr", {}, cell("", "name", name, " ", id, " ", state), cell("", "gauge whole", bar.node), price, remaining, held, sold, waiting, refused, reasons, cell("", "step", button)),
    update(next) {
      const { item } = (latest = next);
      setText(name, nameOf(item));
      setText(id, item.name ? item.id : "");
      // The figures already show what is sold out, and the heading shows the sale's own state.
      setBadge(state, item.state !== next.stock.state && (item.state === "scheduled" || item.state === "ended") ? item.state : "");
      button.ariaLabel = `Restock ${nameOf(item)}`;
      bar.fill({ sold: item.sold, held: item.held }, item.total);
      setText(price, money(item.price, next.sale.currency));
      setText(remaining, count(item.remaining));
      remaining.classList.toggle("error", item.remaining === 0);
      setText(held, count(item.held));
      setText(sold, count(item.sold));
      setText(waiting, count(item.waiting));
      const refusals = refusalsOf(item.id);
      setText(refused, refusals ? count(sum(refusals)) : "–");
      setText(reasons, Object.entries(refusals ?? {}).sort(([, a], [, b]) => b - a).map(([code, times]) => `${count(times)} ${words(code).toLowerCase()}`).join(", "));
    },
  };
});

/**
 * @param {Sale} sale
 * @param {Stock} stock
 */
export function showItems(sale, stock) {
  shown = { sale, stock };
  const items = stock.items ?? [];
  setShown(byId("item-card"), items.length > 0);
  setShown(search, items.length >= searchFrom);
  byId("item-card").classList.toggle("no-money", !sale.currency);
  const found = matching(soldOut.checked ? items.filter(({ remaining }) => remaining === 0) : items, text.value);
  if ((pager.cursor ?? 0) >= found.length) pager.reset(); // A restock can shorten the list of what is sold out.
  const first = pager.cursor ?? 0;
  pager.arrived(first + pageSize < found.length ? first + pageSize : null);
  const page = found.slice(first, first + pageSize);
  const range = found.length > pageSize ? `, showing ${count(first + 1)} to ${count(first + page.length)}` : "";
  setText(byId("item-count"), `${found === items ? "" : `${count(found.length)} of `}${plural(items.length, "item")}${range}`);
  setShown(byId("item-table"), page.length > 0);
  showRows(page.map((item) => ({ sale, stock, item })));
}

export function resetItems() {
  shown = null;
  search.reset();
  pager.reset();
}

function turn() {
  byId("item-table").scrollTop = 0;
  if (shown) showItems(shown.sale, shown.stock);
}

search.addEventListener("submit", (event) => event.preventDefault());
search.addEventListener("input", () => {
  pager.reset();
  turn();
});
