// Reads the selected sale, and shows its name, state and terms.
import { get, root, salePath } from "./api.js";
import { isCatalogue, readTerms } from "./catalogue.js";
import { byId, element, find, keyedList, setBadge, setShown, setText } from "./dom.js";
import { showDraw } from "./draw.js";
import { resetFigures, showFigures } from "./figures.js";
import { count, duration, nameOf } from "./format.js";
import { readItemPage, resetItems, showItems } from "./items.js";
import { money } from "./money.js";
import { offerItems } from "./orders.js";
import { readRevenue, showRevenue } from "./revenue.js";
import { showSegments } from "./segments.js";
import { moment } from "./times.js";
/** @import {Activity, Draw, Revenue, Sale, Segments, Stock} from "./types.js" */

/**
 * Of a catalogue, the stock has only the items of one page.
 * @typedef {{sale: Sale, version: string | null, stock: Stock, revenue: Revenue | null, draw: Draw | null, segments: Segments, activity: Activity, at: number}} Reading
 */

/** @type {Reading | null} */
let shown = null;
export const shownSale = () => shown;

export function resetSale() {
  shown = null;
  document.title = "flashsale";
  byId("sale-error").textContent = "";
  resetFigures();
  resetItems();
}

/**
 * @param {string} id
 * @returns {Promise<Reading>}
 */
export async function readSale(id) {
  const path = salePath(id);
  const { sale, version } = await readTerms(id);
  /** @type {Stock} */
  const stock = await get(`${path}/stock${isCatalogue(sale) ? "?brief=true" : ""}`);
  if (isCatalogue(sale)) stock.items = await readItemPage(sale);
  return {
    sale,
    version,
    stock,
    revenue: sale.currency ? await readRevenue(id) : null,
    draw: sale.draw_opens_at ? await get(`${path}/draw`) : null,
    segments: await get(`${path}/segments`),
    activity: await get(`${path}/activity`),
    at: Date.now() / 1000,
  };
}

/** @param {Reading} reading */
export function showSale(reading) {
  const { sale, stock } = (shown = reading);
  showTerms(sale);
  setBadge(byId("sale-state"), stock.state);
  for (const id of ["pause", "end"]) setShown(byId(id), stock.state !== "ended");
  setShown(byId("purge"), stock.state === "ended");
  showFigures(reading);
  showRevenue(reading.revenue);
  showDraw(reading);
  showItems(sale, stock);
  showSegments(reading.segments);
  offerItems(sale.items ?? []);
}

const showFacts = keyedList(byId("sale-terms"), (/** @type {string} */ fact) => fact, (fact) => ({ node: element("li", {}, fact), update() {} }));

/** @param {Sale} sale */
export function showTerms(sale) {
  if (shown?.sale.id !== sale.id) return;
  shown.sale = sale;
  document.title = `${nameOf(sale)} · flashsale`;
  setText(byId("sale-name"), nameOf(sale));
  showFacts([...new Set([
    sale.id,
    sale.currency && !sale.items ? `${money(sale.price, sale.currency)} each` : "",
    sale.per_user_limit ? `${count(sale.per_user_limit)} per buyer` : "no limit per buyer",
    ...sale.limits.map(({ items, per_user: most }) => `${count(most)} of ${items.length > 4 ? `${items.length} items` : items.join(", ")}`),
    `holds last ${duration(sale.hold_seconds)}`,
    sale.waiting_list ? "waiting list" : "",
    sale.waiting_list && sale.line_hold_seconds !== sale.hold_seconds ? `${duration(sale.line_hold_seconds)} to pay once served` : "",
    sale.draw_opens_at ? `draw ${shown.draw?.drawn_at || Date.parse(sale.draw_opens_at) <= Date.now() ? "opened" : "opens"} ${moment(sale.draw_opens_at)}` : "",
    sale.early_starts_at ? `early access ${moment(sale.early_starts_at)}` : "",
    sale.starts_at ? `from ${moment(sale.starts_at)}` : "",
    sale.ends_at ? `until ${moment(sale.ends_at)}` : "",
  ])].filter(Boolean));
  setText(byId("pause"), sale.paused ? "Resume" : "Pause");
  find(document, "#product-link", HTMLAnchorElement).href = new URL(`ui/product.html?${new URLSearchParams({ sale: sale.id })}`, root).href;
}
