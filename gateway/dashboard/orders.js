// Searching the selected sale's orders.
import { get } from "./api.js";
import { byId, count, element, moment, plural, setBadge } from "./dom.js";

const form = byId("order-search");
let sale = "";
// The search on show. An answer to an earlier one is dropped.
let search = null;

export function resetOrders(id) {
  sale = id;
  search = null;
  form.reset();
  clear("Find a buyer's orders, or leave the field empty to list everyone's.");
}

function clear(note) {
  byId("orders").replaceChildren();
  byId("order-table").hidden = byId("more-orders").hidden = true;
  byId("orders-note").textContent = note;
}

function row(order) {
  const cell = (content, className = "") => element("td", { className }, content);
  return element("tr", {},
    cell(element("bdi", {}, order.user_id)),
    cell(setBadge(element("span", { className: "badge" }), order.status)),
    cell(count(order.quantity), "number"),
    cell(moment(order.created_at)),
    cell(element("bdi", {}, order.reference || "–")),
    cell(order.id, "code"));
}

async function loadPage() {
  const mine = search;
  if (mine.loading) return;
  mine.loading = true;
  try {
    const page = await get(`v1/orders?${mine.query}`);
    if (mine !== search) return;
    byId("orders").append(...page.orders.map(row));
    const shown = byId("orders").children.length;
    mine.query.set("cursor", page.next_cursor);
    byId("order-table").hidden = shown === 0;
    byId("more-orders").hidden = !page.next_cursor;
    byId("orders-note").textContent = shown ? `${plural(shown, "order")}${page.next_cursor ? " so far" : ""}.` : "No order matches.";
  } catch (error) {
    if (mine === search) byId("orders-note").textContent = error.message;
  } finally {
    mine.loading = false;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const filters = [...new FormData(form)].filter(([, value]) => value);
  search = { query: new URLSearchParams([["sale_id", sale], ["limit", 20], ...filters]) };
  clear("Searching…");
  loadPage();
});
byId("more-orders").addEventListener("click", loadPage);
