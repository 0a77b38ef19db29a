// The selected sale: its terms, figures, charts and segments.
import { get, root, salePath } from "./api.js";
import { Chart, gapSeconds } from "./chart.js";
import { byId, compact, count, element, keyedList, meter, moment, percent, plural, setBadge, setText } from "./dom.js";

const stockChart = new Chart(byId("stock-chart"), ["sold", "held", "remaining"]);
const rateChart = new Chart(byId("rate-chart"), ["reserved"], { reserved: "Sales" });
let previous = null;

export function resetSale() {
  stockChart.clear();
  rateChart.clear();
  previous = null;
  byId("sale-error").textContent = "";
}

export async function readSale(id) {
  const path = salePath(id);
  const sale = await get(path);
  const stock = await get(`${path}/stock`);
  const segments = await get(`${path}/segments`);
  const activity = await get(`${path}/activity`);
  return { sale, stock, segments, activity, at: Date.now() / 1000 };
}

export function showSale({ sale, stock, segments, activity, at }) {
  showTerms(sale);
  setBadge(byId("sale-state"), stock.state);
  showTile("remaining", stock.remaining, `of ${plural(stock.total, "unit")}`);
  showTile("held", stock.held, "awaiting payment");
  showTile("sold", stock.sold, `${percent(stock.sold, stock.total)} of the stock`);
  stockChart.add(at, { sold: stock.sold, held: stock.held, remaining: stock.remaining });
  showRates(at, { reserved: activity.reserved, ...activity.refused });
  showSegments(segments);
}

export function showTerms(sale) {
  document.title = `${sale.name || sale.id} · flashsale`;
  setText(byId("sale-name"), sale.name || sale.id);
  setText(byId("sale-terms"), [
    sale.id,
    sale.per_user_limit ? `${count(sale.per_user_limit)} per buyer` : "no limit per buyer",
    `holds last ${count(sale.hold_seconds)} s`,
    sale.starts_at && `from ${moment(sale.starts_at)}`,
    sale.ends_at && `until ${moment(sale.ends_at)}`,
  ].filter(Boolean).join(" · "));
  setText(byId("pause"), sale.paused ? "Resume" : "Pause");
  byId("pause").dataset.paused = sale.paused;
  byId("product-link").href = new URL(`ui/product.html?${new URLSearchParams({ sale: sale.id })}`, root);
}

function showTile(id, figure, note) {
  setText(byId(id), count(figure));
  byId(id).style.setProperty("--characters", count(figure).length);
  setText(byId(`${id}-note`), note);
}

// The node gives running counts. They fall back when it restarts, and then no rate is known for one turn.
function showRates(at, counts) {
  const before = previous;
  const seconds = at - before?.at;
  if (seconds >= 0 && seconds < 0.5) return;
  previous = { at, counts };
  if (!(seconds > 0 && seconds <= gapSeconds) || Object.keys(before.counts).some((name) => (counts[name] ?? 0) < before.counts[name])) {
    setText(byId("rate"), "–");
    setText(byId("rate-note"), "measuring");
    return;
  }
  const rates = Object.fromEntries(Object.entries(counts).map(([name, total]) => [name, (total - (before.counts[name] ?? 0)) / seconds]));
  const refused = Object.values(rates).reduce((sum, rate) => sum + rate, -rates.reserved);
  showTile("rate", rates.reserved, `and ${count(refused)} refused`);
  rateChart.add(at, rates);
}

const showColumns = keyedList(byId("segments"), () => {
  const [bar, label] = [meter(), element("span", { ariaHidden: "true" })];
  const node = element("li", {}, bar.node, label);
  bar.node.role = "img";
  return {
    node,
    update({ segment, free, held, sold, tallest }) {
      bar.fill({ sold, held, remaining: free }, tallest);
      setText(label, compact(free));
      bar.node.title = `Segment ${segment}: ${count(free)} free, ${count(held)} held, ${count(sold)} sold`;
    },
  };
});

function showSegments({ pool, segments }) {
  const tallest = Math.max(...segments.map(({ free, held, sold }) => free + held + sold));
  const dense = segments.length > 12;
  byId("segments").classList.toggle("dense", dense);
  showColumns(segments.map((segment) => ({ ...segment, tallest })), ({ segment }) => segment);
  setText(byId("pool"), `${dense ? plural(segments.length, "segment") : "free units in each"} · ${count(pool)} in the pool`);
}
