// Where the selected sale's stock lies.
import { byId, element, keyedList, meter, setText } from "./dom.js";
import { compact, count, plural } from "./format.js";
/** @import {Segment, Segments} from "./types.js" */

const mostLabelled = 12;

const showColumns = keyedList(byId("segments"), (/** @type {Segment & {tallest: number}} */ { segment }) => segment, () => {
  const [bar, label] = [meter(), element("span", { ariaHidden: "true" })];
  bar.node.role = "img";
  return {
    node: element("li", {}, bar.node, label),
    update({ segment, free, held, sold, tallest }) {
      bar.fill({ sold, held, remaining: free }, tallest);
      setText(label, compact(free));
      bar.node.title = `Segment ${segment}: ${count(free)} free, ${count(held)} held, ${count(sold)} sold`;
    },
  };
});

/** @param {Segments} answer */
export function showSegments({ pool, segments }) {
  const tallest = Math.max(...segments.map(({ free, held, sold }) => free + held + sold));
  const dense = segments.length > mostLabelled;
  byId("segments").classList.toggle("dense", dense);
  showColumns(segments.map((segment) => ({ ...segment, tallest })));
  setText(byId("pool"), `${dense ? plural(segments.length, "segment") : "free units in each"} · ${count(pool)} in the pool`);
}
