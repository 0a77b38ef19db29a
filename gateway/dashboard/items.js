// Price, stock, waiting list and refusals for the items of the selected sale, a page at a time.
import { isCatalogue, readCounts, refreshSoldOut, soldOutIDs } from "./catalogue.js";
import { refusalsOf } from "./demand.js";
import { byId, cell, element, field, find, keyedList, meter, onPress, setBadge, setShown, setText } from "./dom.js";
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
let hurry = () => {};

/** @param {() => void} readSoon fetches the counts of a catalogue's page */
export function offerItemPages(readSoon) {
  hurry = readSoon;
}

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
  onPress(button, byId("sale-error"), () => restock(latest.sale, latest.stock, latest.item.id));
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
 * Applies the search and the pager.
 * @param {{id: string, name: string}[]} items
 * @param {Set<string> | null} soldOutItems null while they are not known
 * @returns {{ids: string[], first: number, found: number, filtered: boolean} | null} null if the page is not known either
 */
function pageOf(items, soldOutItems) {
  if (soldOut.checked && !soldOutItems) return null;
  const found = matching(soldOut.checked ? items.filter(({ id }) => soldOutItems?.has(id)) : items, text.value);
  if ((pager.cursor ?? 0) >= found.length) pager.reset(); // A restock can shorten the list of what is sold out.
  const first = pager.cursor ?? 0;
  return { ids: found.slice(first, first + pageSize).map(({ id }) => id), first, found: found.length, filtered: found !== items };
}

/** @param {Sale} sale */
const pageOfCatalogue = (sale) => pageOf(sale.items ?? [], soldOutIDs(sale));

/** @param {Sale} sale a catalogue */
export async function readItemPage(sale) {
  if (soldOut.checked) await refreshSoldOut(sale);
  return readCounts(sale, pageOfCatalogue(sale)?.ids ?? []);
}

/** The ids on a catalogue's page. It is null for a smaller sale, whose items are all read. */
export const idsOnPage = () => (shown && isCatalogue(shown.sale) ? pageOfCatalogue(shown.sale)?.ids ?? [] : null);

/**
 * @param {Sale} sale
 * @param {Stock} stock
 */
export function showItems(sale, stock) {
  shown = { sale, stock };
  const counted = stock.items ?? [];
  const total = isCatalogue(sale) ? sale.items?.length ?? 0 : counted.length;
  setShown(byId("item-card"), total > 0);
  setShown(search, total >= searchFrom);
  byId("item-card").classList.toggle("no-money", !sale.currency);
  const page = isCatalogue(sale) ? pageOfCatalogue(sale) : pageOf(counted, new Set(counted.filter(({ remaining }) => remaining === 0).map(({ id }) => id)));
  const rows = page?.ids.flatMap((id) => counted.find((item) => item.id === id) ?? []) ?? [];
  if (!page || rows.length < page.ids.length) return; // The last page stays until the counts of this one arrive.
  const { first, found, filtered } = page;
  pager.arrived(first + pageSize < found ? first + pageSize : null);
  const range = found > pageSize ? `, showing ${count(first + 1)} to ${count(first + rows.length)}` : "";
  setText(byId("item-count"), `${filtered ? `${count(found)} of ` : ""}${plural(total, "item")}${range}`);
  setShown(byId("item-table"), rows.length > 0);
  showRows(rows.map((item) => ({ sale, stock, item })));
}

export function resetItems() {
  shown = null;
  search.reset();
  pager.reset();
  setText(byId("item-count"), "");
  showRows([]);
}

function turn() {
  byId("item-table").scrollTop = 0;
  if (!shown) return;
  showItems(shown.sale, shown.stock);
  if (isCatalogue(shown.sale)) hurry();
}

search.addEventListener("submit", (event) => event.preventDefault());
search.addEventListener("input", () => {
  pager.reset();
  turn();
});
