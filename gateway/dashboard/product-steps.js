// What a shopper does: reserve, change and cancel. Each is tried again until the gateway's answer is definite.
import * as api from "./product-api.js";
import { pause } from "./product-clock.js";
import { accept, expectNews, mine, refresh } from "./product-reservations.js";
import { countsTowardsLimits } from "./product-rules.js";

/** @import {Answer, Problem, Reservation, Units} from "./product-api.js" */
/** @typedef {(onRetry: () => void) => Promise<Problem | undefined>} Step */

const attempts = 6;
/** These refusals say that the page's copy of the reservations may be out of date. */
const signsOfNews = ["idempotency_key_reused", "limit_reached", "hold_expired", "wrong_status"];

/**
 * A purchase is named after the reservation before it. Every click, retry, tab and device that has seen the same
 * reservations sends the same key, and only a page that has seen the result can send another.
 */
function nextKey() {
  return `product-page-after-${mine.reservations[0]?.id ?? "none"}`;
}

/**
 * @param {Units} units
 * @param {boolean} wait
 * @returns {Step}
 */
export function reserve(units, wait) {
  return async (onRetry) => {
    const key = nextKey();
    const seen = new Set(mine.reservations.map(({ id }) => id));
    const first = await persist(() => api.reserve(units, wait, key), onRetry, () => nextKey() === key);
    if (!first.replayed && first.problem?.code !== "idempotency_key_reused") return first.problem;
    if (mine.problem) return mine.problem;
    if (first.retried || mine.reservations.some((other) => !seen.has(other.id) && countsTowardsLimits(other))) return undefined;
    // The key was spent elsewhere on a reservation that is over, so this is a new intention.
    const newKey = nextKey();
    return (await persist(() => api.reserve(units, wait, newKey), onRetry, () => nextKey() === newKey)).problem;
  };
}

/**
 * @param {string} id
 * @param {Units} units
 * @returns {Step}
 */
export function change(id, units) {
  return async (onRetry) => (await persist(() => api.change(id, units), onRetry)).problem;
}

/**
 * @param {Reservation} reservation
 * @returns {Step}
 */
export function cancel(reservation) {
  return async (onRetry) => (await persist(() => api.cancel(reservation), onRetry)).problem;
}

/**
 * @param {() => Promise<Answer<Reservation>>} send
 * @param {() => void} onRetry
 * @param {() => boolean} inDoubt false once a read has shown the result
 */
async function persist(send, onRetry, inDoubt = () => true) {
  let answer = await send();
  let sent = 1;
  for (; answer.problem?.retryAfter !== undefined && sent < attempts; sent++) {
    expectNews();
    onRetry();
    await pause(Math.max(answer.problem.retryAfter, 200 * 2 ** sent));
    if (!inDoubt()) break;
    answer = await send();
  }
  if (answer.value) accept(answer.value);
  if (answer.replayed || signsOfNews.includes(answer.problem?.code ?? "")) await refresh();
  return { ...answer, retried: sent > 1 };
}
