// A stacked area chart of the last few minutes, with a legend that follows the pointer.
import { find } from "./dom.js";
import { margin, shape, showLegend, valueScale } from "./plot.js";
/** @import {Counts} from "./types.js" */

/** @typedef {{at: number, values: Counts}} Sample */

const shortestSeconds = 30;
const longestSeconds = 300;
// Across a longer silence nothing is known, so nothing is drawn.
export const gapSeconds = 10;

/**
 * @param {Sample} sample
 * @param {string[]} series
 */
const stacked = (sample, series) => series.reduce((sum, name) => sum + (sample.values[name] ?? 0), 0);
/** @param {number} seconds */
const ago = (seconds) => (seconds ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} ago` : "now");

/** @param {Sample[]} samples */
function unbrokenRuns(samples) {
  /** @type {Sample[][]} */
  const runs = [];
  let before = -Infinity;
  for (const sample of samples) {
    if (sample.at - before > gapSeconds) runs.push([]);
    runs.at(-1)?.push(sample);
    before = sample.at;
  }
  return runs;
}

export class Chart {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {number | null} */
  #pointerX = null;
  #base;
  #svg;
  #legend;

  /**
   * @param {HTMLElement} card
   * @param {string[]} base the series that are always shown, lowest first. Others join once they have a value.
   */
  constructor(card, base) {
    this.#base = base;
    this.#svg = find(card, "svg", SVGSVGElement);
    this.#legend = find(card, ".legend", HTMLElement);
    new ResizeObserver(() => this.#draw()).observe(this.#svg);
    this.#svg.addEventListener("pointermove", (event) => this.#point(event.clientX - this.#svg.getBoundingClientRect().left));
    this.#svg.addEventListener("pointerleave", () => this.#point(null));
  }

  clear() {
    this.#samples = [];
    this.#svg.replaceChildren();
    this.#legend.replaceChildren();
  }

  /**
   * @param {number} at in seconds
   * @param {Counts} values
   */
  add(at, values) {
    this.#samples = [...this.#samples.filter((sample) => at - sample.at <= longestSeconds), { at, values }];
    this.#draw();
  }

  /** @param {number | null} x */
  #point(x) {
    this.#pointerX = x;
    this.#draw();
  }

  #draw() {
    const [samples, pointerX] = [this.#samples, this.#pointerX];
    const [first, last] = [samples[0], samples.at(-1)];
    const { width, height } = this.#svg.getBoundingClientRect();
    if (!first || !last || !width) return;
    const seen = samples.flatMap(({ values }) => Object.keys(values).filter((name) => values[name]));
    const series = [...new Set([...this.#base, ...seen.sort()])];
    const span = Math.max(shortestSeconds, last.at - first.at);
    const { y, grid: shapes } = valueScale(Math.max(...samples.map((sample) => stacked(sample, series))), { width, height });
    /** @param {number} at */
    const x = (at) => width - margin.right - ((last.at - at) / span) * (width - margin.left - margin.right);

    const tick = [10, 15, 30, 60].find((seconds) => span / seconds <= Math.max(2.5, width / 110)) ?? 120;
    for (let back = 0; back <= span; back += tick) {
      shapes.push(shape("text", { x: x(last.at - back), y: height - 4, "text-anchor": back ? "middle" : "end" }, ago(back)));
    }
    for (const run of unbrokenRuns(samples)) shapes.push(...layers(run, series, x, y));

    let shown = last;
    if (pointerX !== null) {
      shown = samples.find((sample) => x(sample.at) >= pointerX) ?? last;
      shapes.push(shape("line", { class: "cursor", x1: x(shown.at), x2: x(shown.at), y1: y(0), y2: margin.top }));
    }
    this.#svg.replaceChildren(...shapes);
    showLegend(this.#legend, series, shown.values);
  }
}

/**
 * The lowest series is drawn last, so that an empty one above it does not paint over its ridge.
 * @param {Sample[]} run
 * @param {string[]} series
 * @param {(at: number) => number} x
 * @param {(value: number) => number} y
 */
function layers(run, series, x, y) {
  /** @param {number} depth */
  const outline = (depth) => run.map((sample) => `${x(sample.at).toFixed(1)},${y(stacked(sample, series.slice(0, depth))).toFixed(1)}`);
  return series.flatMap((name, i) => [
    shape("polyline", { class: `ridge tone-${name}`, points: outline(i + 1).join(" ") }),
    shape("polygon", { class: `area tone-${name}`, points: [...outline(i + 1), ...outline(i).reverse()].join(" ") }),
  ]).reverse();
}
