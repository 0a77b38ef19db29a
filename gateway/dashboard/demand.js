// The refusals of the selected sale, on all nodes and over its whole life.
import { selectedSale } from "./address.js";
import { get, refusedWith, salePath } from "./api.js";
import { itemQueries } from "./catalogue.js";
import { byId, find, setText } from "./dom.js";
import { showTile } from "./figures.js";
import { count, duration, sum } from "./format.js";
import { labelOf, margin, shape, showLegend, valueScale } from "./plot.js";
import { moment, timeOfDay } from "./times.js";
/** @import {Counts, Demand} from "./types.js" */

const fewestSteps = 12;
// Further back than this, a time needs its date.
const recentMilliseconds = 12 * 3_600_000;
const svg = find(byId("demand"), "svg", SVGSVGElement);

/** @type {Demand | null} */
let demand = null;

/**
 * @param {string} item
 * @returns {Counts | null} null while they are not known
 */
export const refusalsOf = (item) => demand?.items?.find(({ id }) => id === item)?.refusals ?? null;

export const resetDemand = () => show(null, "", "");

/** @param {string[] | null} items the ids of those on the screen, or null for all */
export async function refreshDemand(items) {
  const sale = selectedSale();
  const [first = "brief=true", ...others] = items ? itemQueries(items) : [""];
  /** @type {(query: string) => Promise<Demand>} */
  const read = (query) => get(`${salePath(sale)}/demand${query && "?"}${query}`);
  try {
    const answer = await read(first);
    for (const query of others) answer.items?.push(...((await read(query)).items ?? []));
    if (sale === selectedSale()) show(answer, "on all nodes", answer.series.length ? "" : "No purchase has been refused. A refusal takes a few seconds to show here.");
  } catch (error) {
    if (!refusedWith(error, 404, 410)) throw error;
  }
}

/**
 * @param {Demand | null} answer
 * @param {string} tileNote
 * @param {string} note in place of the chart
 */
function show(answer, tileNote, note) {
  const same = JSON.stringify(answer) === JSON.stringify(demand);
  demand = answer;
  showTile("refused", answer && sum(answer.refusals), tileNote);
  setText(byId("demand-note"), note);
  setText(byId("demand-step"), answer?.series.length ? `each ${duration(answer.step_seconds)}, on all nodes` : "on all nodes");
  byId("demand-chart").hidden = !answer?.series.length;
  if (!same) draw();
}

function draw() {
  const size = svg.getBoundingClientRect();
  const [first, last] = [demand?.series[0], demand?.series.at(-1)];
  if (!demand || !first || !last || !size.width) return;
  const codes = Object.keys(demand.refusals).sort();
  const step = 1000 * demand.step_seconds;
  const start = Date.parse(first.at);
  const span = Math.max(fewestSteps * step, Date.parse(last.at) + step - start);
  const [left, right] = [margin.left, size.width - margin.right];
  const width = Math.max(1.5, (0.85 * (right - left) * step) / span);
  const { y, grid: shapes } = valueScale(Math.max(...demand.series.map(({ refusals }) => sum(refusals))), size);
  for (const { at, refusals } of demand.series) {
    const x = left + ((right - left) * (Date.parse(at) - start)) / span;
    let below = 0;
    for (const code of codes) {
      const times = refusals[code];
      if (!times) continue;
      shapes.push(shape("rect", { class: `column tone-${code}`, x, width, y: y(below + times), height: y(below) - y(below + times) },
        shape("title", {}, `${labelOf(code)}: ${count(times)} from ${moment(at)}`)));
      below += times;
    }
  }
  const label = Date.now() - start > recentMilliseconds ? moment : timeOfDay;
  shapes.push(shape("text", { x: left, y: size.height - 4 }, label(start)));
  if (label === timeOfDay || size.width > 440) shapes.push(shape("text", { x: right, y: size.height - 4, "text-anchor": "end" }, label(start + span)));
  svg.replaceChildren(...shapes);
  showLegend(find(byId("demand"), ".legend", HTMLElement), codes, demand.refusals);
}

new ResizeObserver(draw).observe(svg);
