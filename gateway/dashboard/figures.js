// The tiles and the live charts of the selected sale.
import { Chart, gapSeconds } from "./chart.js";
import { byId, setText } from "./dom.js";
import { count, percent, plural } from "./format.js";
/** @import {Activity, Counts, Sale, Stock} from "./types.js" */

const stockChart = new Chart(byId("stock-chart"), ["sold", "held", "remaining"]);
const rateChart = new Chart(byId("rate-chart"), ["reserved"]);
/** @type {{at: number, counts: Counts} | null} */
let previous = null;

export function resetFigures() {
  stockChart.clear();
  rateChart.clear();
  previous = null;
}

/**
 * @param {string} id
 * @param {number | string | null} figure
 * @param {string} note
 */
export function showTile(id, figure, note) {
  const text = typeof figure === "number" ? count(figure) : figure ?? "–";
  setText(byId(id), text);
  byId(id).style.setProperty("--characters", String(text.length));
  setText(byId(`${id}-note`), note);
}

/** @param {{sale: Sale, stock: Stock, activity: Activity, at: number}} reading */
export function showFigures({ sale, stock, activity, at }) {
  showTile("remaining", stock.remaining, `of ${plural(stock.total, "unit")}`);
  showTile("held", stock.held, "awaiting payment");
  showTile("sold", stock.sold, `${percent(stock.sold, stock.total)} of the stock`);
  if (sale.waiting_list || stock.waiting) showTile("waiting", stock.waiting, stock.state === "draw" ? "in the draw" : "on the waiting list");
  else showTile("waiting", null, "no waiting list");
  stockChart.add(at, { sold: stock.sold, held: stock.held, remaining: stock.remaining });
  showRates(at, { reserved: activity.reserved, entered: activity.entered, ...activity.refused });
}

/**
 * The node gives running counts. They fall back when it restarts, and then no rate is known for one turn.
 * @param {number} at
 * @param {Counts} counts
 */
function showRates(at, counts) {
  const before = previous;
  const seconds = before ? at - before.at : Infinity;
  if (seconds >= 0 && seconds < 0.5) return;
  previous = { at, counts };
  if (!before || seconds < 0 || seconds > gapSeconds || Object.entries(before.counts).some(([name, total]) => (counts[name] ?? 0) < total)) {
    showTile("rate", null, "measuring");
    return;
  }
  const rates = Object.fromEntries(Object.entries(counts).map(([name, total]) => [name, (total - (before.counts[name] ?? 0)) / seconds]));
  showTile("rate", rates.reserved ?? 0, "sales a second");
  rateChart.add(at, rates);
}
