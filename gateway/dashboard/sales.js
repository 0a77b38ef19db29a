// The list of sales.
import { get, salePath } from "./api.js";
import { byId, count, element, keyedList, meter, setBadge, setText } from "./dom.js";

const mostPages = 10;
const mostShown = 12;

let sales = [];
let complete = true;
let selected = "";
const stocks = new Map();

export const saleLink = (id) => `#sale=${encodeURIComponent(id)}`;

const showRows = keyedList(byId("sales"), ({ id }) => {
  const [name, left, state, bar] = [element("strong"), element("span", { className: "note" }), element("span", { className: "badge" }), meter()];
  const link = element("a", { href: saleLink(id) }, name, left, state, bar.node);
  return {
    node: element("li", {}, link),
    update(sale) {
      setText(name, sale.name || id);
      link.ariaCurrent = String(id === selected);
      const stock = stocks.get(id);
      setText(left, stock ? `${count(stock.remaining)} left` : id);
      if (!stock) return;
      setBadge(state, stock.state);
      bar.fill({ sold: stock.sold, held: stock.held }, stock.total);
    },
  };
});

function matching() {
  const wanted = byId("sale-filter").value.trim().toLowerCase();
  return sales.filter((sale) => `${sale.id} ${sale.name}`.toLowerCase().includes(wanted));
}

function render() {
  const found = matching();
  showRows(found.slice(0, mostShown), (sale) => sale.id);
  byId("sale-filter").hidden = sales.length <= mostShown / 2;
  const notes = [];
  if (!found.length && sales.length) notes.push("No sale matches.");
  if (found.length > mostShown) notes.push(`${count(found.length - mostShown)} more; filter to find them.`);
  if (!complete) notes.push(`Only ${count(sales.length)} sales are listed. Open another by adding #sale=ID to the address.`);
  setText(byId("sales-note"), notes.join(" "));
}

byId("sale-filter").addEventListener("input", render);

// Returns the sales, newest first.
export async function refreshSales() {
  const found = [];
  let cursor = "";
  for (let pages = 0; pages < mostPages && cursor !== null; pages++) {
    const page = await get(`v1/sales?${new URLSearchParams({ limit: 1000, ...(cursor && { cursor }) })}`);
    found.push(...page.sales);
    cursor = page.next_cursor;
  }
  complete = cursor === null;
  sales = found.sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
  render();
  return sales;
}

export async function refreshListedStock() {
  for (const { id } of matching().slice(0, mostShown)) {
    if (id !== selected) listStock(await get(`${salePath(id)}/stock`));
  }
}

export function listStock(stock) {
  stocks.set(stock.sale_id, stock);
  render();
}

export function markSelected(id) {
  selected = id;
  render();
}
