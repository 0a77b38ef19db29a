// A stacked area chart of the last few minutes, with a legend that follows the pointer.
import { compact, count, element, words } from "./dom.js";

const shortestSeconds = 30;
const longestSeconds = 300;
// Across a longer silence nothing is known, so nothing is drawn.
export const gapSeconds = 10;
const margin = { left: 40, right: 2, top: 6, bottom: 22 };

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// The smallest round step of which five reach the peak.
function gridStep(peak) {
  const least = Math.max(1, peak / 5);
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 2.5, 5, 10].map((factor) => factor * power).find((step) => step >= least && Number.isInteger(step));
}

const stacked = (sample, series) => series.reduce((sum, name) => sum + (sample.values[name] ?? 0), 0);
const ago = (seconds) => (seconds ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} ago` : "now");

function unbrokenRuns(samples) {
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.at - samples[i - 1].at > gapSeconds) runs.push([]);
    runs.at(-1).push(sample);
  });
  return runs;
}

export class Chart {
  #samples = [];
  #pointerX = null;

  // base lists the series that are always shown, lowest first. Others join once they have a value.
  constructor(card, base, labels = {}) {
    Object.assign(this, { base, labels, svg: card.querySelector("svg"), legend: card.querySelector(".legend") });
    new ResizeObserver(() => this.#draw()).observe(this.svg);
    this.svg.addEventListener("pointermove", (event) => this.#point(event.clientX - this.svg.getBoundingClientRect().left));
    this.svg.addEventListener("pointerleave", () => this.#point(null));
  }

  clear() {
    this.#samples = [];
    this.svg.replaceChildren();
    this.legend.replaceChildren();
  }

  // at is in seconds.
  add(at, values) {
    this.#samples = [...this.#samples.filter((sample) => at - sample.at <= longestSeconds), { at, values }];
    this.#draw();
  }

  #point(x) {
    this.#pointerX = x;
    this.#draw();
  }

  #draw() {
    const samples = this.#samples;
    const { width, height } = this.svg.getBoundingClientRect();
    if (!samples.length || !width) return;
    const seen = samples.flatMap(({ values }) => Object.keys(values).filter((name) => values[name] > 0));
    const series = [...new Set([...this.base, ...seen.sort()])];
    const now = samples.at(-1).at;
    const span = Math.max(shortestSeconds, now - samples[0].at);
    const peak = Math.max(1, ...samples.map((sample) => stacked(sample, series)));
    const step = gridStep(peak);
    const top = Math.ceil(peak / step) * step;
    const x = (at) => width - margin.right - ((now - at) / span) * (width - margin.left - margin.right);
    const y = (value) => height - margin.bottom - (value / top) * (height - margin.top - margin.bottom);

    const shapes = [];
    for (let value = 0; value <= top; value += step) {
      shapes.push(shape("line", { class: "grid", x1: margin.left, x2: x(now), y1: y(value), y2: y(value) }));
      shapes.push(shape("text", { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)));
    }
    const tick = [10, 15, 30, 60, 120].find((seconds) => span / seconds <= Math.max(3.5, width / 110));
    for (let back = 0; back <= span; back += tick) {
      shapes.push(shape("text", { x: x(now - back), y: height - 4, "text-anchor": back ? "middle" : "end" }, ago(back)));
    }
    for (const run of unbrokenRuns(samples)) shapes.push(...layers(run, series, x, y));

    let shown = samples.at(-1);
    if (this.#pointerX !== null) {
      shown = samples.find((sample) => x(sample.at) >= this.#pointerX) ?? shown;
      shapes.push(shape("line", { class: "cursor", x1: x(shown.at), x2: x(shown.at), y1: y(0), y2: y(top) }));
    }
    this.svg.replaceChildren(...shapes);
    this.legend.replaceChildren(...series.map((name) => element("li", { className: `tone-${name}` },
      this.labels[name] ?? words(name), element("strong", {}, count(shown.values[name] ?? 0)))));
  }
}

// The lowest series is drawn last, so that an empty one above it does not paint over its ridge.
function layers(run, series, x, y) {
  const outline = (depth) => run.map((sample) => `${x(sample.at).toFixed(1)},${y(stacked(sample, series.slice(0, depth))).toFixed(1)}`);
  return series.flatMap((name, i) => [
    shape("polyline", { class: `ridge tone-${name}`, points: outline(i + 1).join(" ") }),
    shape("polygon", { class: `area tone-${name}`, points: [...outline(i + 1), ...outline(i).reverse()].join(" ") }),
  ]).reverse();
}
