// The card of the selected sale's draw: what it rests on, and how it came out.
import { byId, element, keyedList, setBadge, setShown, setText } from "./dom.js";
import { count } from "./format.js";
import { moment } from "./times.js";
/** @import {Draw, Sale, Stock} from "./types.js" */

/** @typedef {[name: string, value: string]} Fact */

const showFacts = keyedList(byId("draw-facts"), (/** @type {Fact} */ [name]) => name, ([name]) => {
  const value = element("dd", { className: "code" });
  return { node: element("div", {}, element("dt", {}, name), value), update: ([, text]) => setText(value, text) };
});

/** @param {number} number */
const entries = (number) => `${count(number)} ${number === 1 ? "entry" : "entries"}`;

/**
 * @param {Sale} sale
 * @param {Stock} stock
 * @param {Draw} draw
 * @returns {{state: string, result: string}}
 */
function outcomeOf(sale, stock, draw) {
  if (draw.drawn_at) {
    const since = `Of ${count(stock.total)} in stock, ${count(stock.held)} held and ${count(stock.sold)} sold, with ${entries(stock.waiting)} still waiting.`;
    return { state: "drawn", result: `Drawn ${moment(draw.drawn_at)}, among ${entries(draw.entries)}. ${since}` };
  }
  if (stock.state === "ended") return { state: "not_drawn", result: "The sale ended before its draw." };
  const soFar = `${entries(draw.entries)} so far.`;
  if (sale.paused) return { state: "paused", result: `${soFar} No draw is made while the sale is paused.` };
  if (stock.state === "draw" || stock.state === "scheduled") return { state: "scheduled", result: `${soFar} Entries close ${moment(sale.starts_at ?? 0)}, and the draw follows.` };
  return { state: "due", result: `Entries have closed, with ${entries(draw.entries)}. ${draw.beacon_round ? "The draw waits for the beacon's round." : "The draw is being made."}` };
}

/**
 * @param {Sale} sale
 * @param {Draw} draw
 */
function adviceOf({ id }, { seed, beacon_round: round }) {
  if (seed) return `To let anyone check it, publish the file that “flashsale draw proof ${id}” writes.`;
  return round ? "Publish the round before entries open. It moves with the start." : "Publish the commitment before entries open. It shows later that the seed was not changed.";
}

/** @param {{sale: Sale, stock: Stock, draw: Draw | null}} reading */
export function showDraw({ sale, stock, draw }) {
  setShown(byId("draw"), draw !== null);
  if (!draw) return;
  const { state, result } = outcomeOf(sale, stock, draw);
  setBadge(byId("draw-state"), state);
  setText(byId("draw-result"), result);
  setText(byId("draw-note"), state === "not_drawn" ? "" : adviceOf(sale, draw));
  const facts = { Commitment: draw.commitment, "Beacon round": draw.beacon_round, "Beacon signature": draw.beacon_signature, Seed: draw.seed };
  showFacts(Object.entries(facts).filter(([, value]) => value).map(([name, value]) => [name, String(value)]));
}
