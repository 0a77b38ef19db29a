// What the charts share: shapes, a scale of round values, and a legend.
import { element } from "./dom.js";
import { compact, count, words } from "./format.js";
/** @import {Counts} from "./types.js" */

export const margin = { left: 40, right: 2, top: 6, bottom: 22 };

/** @type {Record<string, string>} */
const labels = { reserved: "Sales", entered: "Entries" };
/** @param {string} series */
export const labelOf = (series) => labels[series] ?? words(series);

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/**
 * Grid lines at the smallest round step of which five reach the peak.
 * @param {number} peak
 * @param {{width: number, height: number}} size
 */
export function valueScale(peak, { width, height }) {
  const least = Math.max(1, peak / 5);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 2.5, 5].map((factor) => factor * power).find((round) => round >= least && Number.isInteger(round)) ?? 10 * power;
  const top = Math.ceil(Math.max(1, peak) / step) * step;
  /** @param {number} value */
  const y = (value) => height - margin.bottom - (value / top) * (height - margin.top - margin.bottom);
  const grid = [];
  for (let value = 0; value <= top; value += step) {
    grid.push(shape("line", { class: "grid", x1: margin.left, x2: width - margin.right, y1: y(value), y2: y(value) }));
    grid.push(shape("text", { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)));
  }
  return { y, grid };
}

/**
 * @param {Element} legend
 * @param {string[]} series
 * @param {Counts} values
 */
export function showLegend(legend, series, values) {
  legend.replaceChildren(...series.map((name) =>
    element("li", { className: `tone-${name}` }, labelOf(name), element("strong", {}, count(values[name] ?? 0)))));
}
