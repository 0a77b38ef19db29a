// Follows the shopper's reservations. The gateway is their only record, so every tab and device shows the same.
import { readReservations } from "./product-api.js";
import { now, reached, spread } from "./product-clock.js";
import { readingInterval } from "./product-rules.js";
import { sale } from "./product-settings.js";
import { live } from "./product-stock.js";

/** @import {Problem, Reservation} from "./product-api.js" */

/**
 * @typedef {object} Mine
 * @property {Reservation[]} reservations newest first
 * @property {Problem | null} problem why the last read failed
 * @property {boolean} known whether any read has succeeded
 * @property {number} askedAt performance.now() when the last read that succeeded began
 */
/** @type {Mine} */
export const mine = { reservations: [], problem: null, known: false, askedAt: -Infinity };

const otherTabs = new BroadcastChannel(`flashsale-${sale}`);
let onChange = () => {};
/** Rises with each read and each answer to a step, so that a slow read cannot undo something newer. */
let version = 0;
let readsSinceStep = 0;
let lastRead = -Infinity;
const next = { timer: 0, at: Infinity };

/** @param {() => void} listener */
export function watchReservations(listener) {
  onChange = listener;
  const soon = () => document.hidden || refreshWithin(Math.max(0, lastRead + 1000 - performance.now()));
  document.addEventListener("visibilitychange", soon);
  for (const event of ["focus", "online"]) addEventListener(event, soon);
  otherTabs.onmessage = soon;
  refresh();
}

export async function refresh() {
  const asked = ++version;
  cancelRefresh();
  lastRead = performance.now();
  const { value, problem } = await readReservations();
  if (asked !== version) return;
  mine.reservations = value?.reservations ?? mine.reservations;
  mine.problem = problem ?? null;
  if (!problem) Object.assign(mine, { known: true, askedAt: lastRead });
  // Reads grow rarer while there is no news. One that got no answer does not show that there is none.
  if (problem?.code !== "no_answer") readsSinceStep++;
  if (!problem || !["unauthenticated", "forbidden", "gone"].includes(problem.code)) planRefresh();
  onChange();
}

/**
 * Takes the answer to a step.
 * @param {Reservation} reservation
 */
export function accept(reservation) {
  version++;
  reached(Date.parse(reservation.created_at));
  const place = mine.reservations.findIndex(({ id }) => id === reservation.id);
  mine.reservations = place < 0 ? [reservation, ...mine.reservations] : mine.reservations.with(place, reservation);
  Object.assign(mine, { problem: null, known: true });
  otherTabs.postMessage("changed");
  expectNews();
  // The answer to an entry does not have its place yet.
  if (reservation.status === "waiting") refreshWithin(spread(1000));
}

/** Reads often again, since a step that is in doubt may yet take effect. */
export function expectNews() {
  readsSinceStep = 0;
  planRefresh();
}

/** Starts again for another shopper, once their name has been typed. */
export function forget() {
  version++;
  Object.assign(mine, { reservations: [], problem: null, known: false });
  cancelRefresh();
  refreshWithin(300);
}

/** @param {number} milliseconds */
export function refreshWithin(milliseconds) {
  const at = performance.now() + milliseconds;
  if (at >= next.at) return;
  cancelRefresh();
  next.at = at;
  next.timer = setTimeout(() => {
    cancelRefresh();
    // Out of view, only a turn in the line is worth asking for: the tab's title tells of it.
    if (!document.hidden || mine.reservations.some(({ status }) => status === "waiting")) refresh();
  }, milliseconds);
}

function cancelRefresh() {
  clearTimeout(next.timer);
  next.at = Infinity;
}

function planRefresh() {
  refreshWithin(spread(Math.max(mine.problem?.retryAfter ?? 0, readingInterval(mine.reservations, live.stock, now(), readsSinceStep))));
}
