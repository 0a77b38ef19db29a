// Follows the sale's draw, and works out what became of the shopper's entries.
import { readDraw } from "./product-api.js";
import { spread } from "./product-clock.js";
import { mine, refreshWithin } from "./product-reservations.js";
import { awaitsDraw, passed, stockFor } from "./product-rules.js";
import { withStorage } from "./product-shopper.js";

/** @import {Draw, Reservation, Stock} from "./product-api.js" */
/** @import {Result} from "./product-rules.js" */

const pollInterval = 2000;

/** @type {{draw: Draw | null, startsAt: string | null}} The last reading, and the sale's start at the time. */
const known = { draw: null, startsAt: null };
let nextRead = 0;
/** For each entry, when the page first saw that the draw had left too little for it. @type {Map<string, number>} */
const shortSince = new Map();
/** The entries that this browser saw waiting for the draw, each with the commitment that it saw. @type {Map<string, string | null>} */
const remembered = new Map();

/**
 * Returns what is known of the draw, and reads it again if it may have changed.
 * @param {Stock} stock
 * @param {number} now
 */
export function followDraw(stock, now) {
  const { draw, startsAt } = known;
  if (!stock.draw_opens_at) return null;
  const due = !awaitsDraw(stock, now) && !["paused", "ended"].includes(stock.state);
  const outdated = !draw || startsAt !== stock.starts_at || (!draw.seed && (due || (!draw.commitment && !draw.beacon_round)));
  if (outdated && performance.now() >= nextRead) read(stock);
  return draw;
}

/** @param {Stock} stock */
async function read({ starts_at }) {
  nextRead = Infinity;
  const { value, problem } = await readDraw();
  if (value) Object.assign(known, { draw: value, startsAt: starts_at });
  nextRead = performance.now() + spread(Math.max(problem?.retryAfter ?? 0, pollInterval));
}

/**
 * The commitment that this browser saw while the entry waited for the draw: "" in a draw by beacon, and null if it saw none.
 * @param {Reservation} entry
 */
export function rememberedCommitment({ id }) {
  if (!remembered.has(id)) {
    remembered.set(id, null);
    withStorage(() => remembered.set(id, localStorage.getItem(`flashsale-entry-${id}`)));
  }
  return remembered.get(id) ?? null;
}

/**
 * @param {Reservation} entry
 * @param {Draw} draw
 */
function remember(entry, { commitment, beacon_round }) {
  if (rememberedCommitment(entry) !== null || (!commitment && !beacon_round)) return;
  remembered.set(entry.id, commitment ?? "");
  withStorage(() => localStorage.setItem(`flashsale-entry-${entry.id}`, commitment ?? ""));
}

/**
 * A hold from the time of early access may have been bought and not won, so it counts only on other evidence.
 * @param {Reservation} reservation
 * @param {Stock} stock
 */
function enteredDraw(reservation, stock) {
  const { status, expires_at, weight } = reservation;
  const made = Date.parse(reservation.created_at);
  if (passed(stock.starts_at, made) || (status === "cancelled" && !expires_at)) return false;
  if (status === "waiting" || status === "unserved" || weight || rememberedCommitment(reservation) !== null) return true;
  return passed(stock.draw_opens_at, made) && !passed(stock.early_starts_at, made);
}

/**
 * A winner also waits for a moment after the draw. So an entry has lost only if the stock had run short for it, and a
 * read that began after that still finds it waiting.
 * @param {Reservation} entry
 * @param {Stock} stock
 */
function hasLost(entry, stock) {
  if (!shortSince.has(entry.id) && (stockFor(stock, entry)?.remaining ?? Infinity) < entry.quantity) {
    shortSince.set(entry.id, performance.now());
    refreshWithin(spread(pollInterval));
  }
  return mine.askedAt > (shortSince.get(entry.id) ?? Infinity);
}

/**
 * @param {Stock} stock
 * @param {Draw | null} draw
 * @returns {Map<string, Result>} by the ids of the shopper's entries in the draw
 */
export function resultsOf(stock, draw) {
  if (!draw) return new Map();
  /**
   * @param {Reservation} entry
   * @returns {Result}
   */
  const resultOf = (entry) => {
    if (entry.status === "unserved") return draw.seed ? "lost" : "undrawn";
    if (entry.status !== "waiting") return "won";
    if (draw.seed) return hasLost(entry, stock) ? "lost" : "unsettled";
    remember(entry, draw);
    return "undrawn";
  };
  return new Map(mine.reservations.filter((one) => enteredDraw(one, stock)).map((entry) => [entry.id, resultOf(entry)]));
}
