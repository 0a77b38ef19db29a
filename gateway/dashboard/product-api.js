// The gateway's routes that the page calls, and what they answer.
import { learnFrom } from "./product-clock.js";
import { gateway, items, sale } from "./product-settings.js";
import { shopper } from "./product-shopper.js";

/**
 * @typedef {object} Item
 * @property {string} id
 * @property {string} [name]
 * @property {number} total
 * @property {number} remaining
 * @property {number} waiting
 * @property {number | null} [price]
 * @property {number} [per_user_limit] its own, as are its times. 0 is no limit
 * @property {string | null} [starts_at]
 * @property {string | null} [ends_at]
 */
/**
 * @typedef {object} Stock
 * @property {string} sale_id
 * @property {string} name
 * @property {string} state
 * @property {number} total
 * @property {number} remaining
 * @property {number} waiting
 * @property {Item[]} [items]
 * @property {string | null} [currency]
 * @property {number | null} [currency_decimals]
 * @property {number | null} [price] in the currency's smallest unit, as all money is
 * @property {number} per_user_limit 0 is no limit
 * @property {{items: string[], per_user: number}[]} [limits]
 * @property {boolean} waiting_list
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 * @property {string | null} [draw_opens_at]
 * @property {string | null} [early_starts_at]
 */
/**
 * @typedef {object} Reservation
 * @property {string} id
 * @property {string} user_id
 * @property {string} status
 * @property {number} quantity
 * @property {number} refunded_quantity
 * @property {{item: string, quantity: number, unit_price?: number | null}[]} [lines]
 * @property {number | null} [unit_price] in a sale without items
 * @property {number | null} [subtotal]
 * @property {string} created_at
 * @property {string | null} expires_at
 * @property {number | null} [ahead]
 * @property {number} [weight] in the draw, if it is above 1
 */
/**
 * @typedef {object} Draw
 * @property {string | null} seed in hex, as are the commitment and the signature
 * @property {string | null} commitment
 * @property {number | null} beacon_round
 * @property {string | null} beacon_signature
 */
/** @typedef {{item?: string, quantity: number}} Units */
/**
 * @typedef {object} Problem
 * @property {string} code the gateway's, or "no_answer"
 * @property {string} [detail]
 * @property {number} [remaining]
 * @property {number} [retryAfter] in milliseconds, and set only if trying again may help
 */
/**
 * @template T
 * @typedef {{value: T, replayed: boolean, problem?: undefined} | {value?: undefined, replayed?: undefined, problem: Problem}} Answer
 */

const salePath = `/v1/sales/${sale}`;
const onlyItems = items.length ? `?${new URLSearchParams(items.map((id) => ["item", id]))}` : "";
const timeout = 10_000;

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function open(path, options) {
  const sent = performance.now();
  const response = await fetch(gateway + path, { ...options, redirect: "error" });
  learnFrom(response, sent);
  return response;
}

/**
 * @template T
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<Answer<T>>}
 */
async function call(path, options = {}) {
  try {
    const response = await open(path, { ...options, signal: AbortSignal.timeout(timeout) });
    if (response.status === 429 || response.status >= 500) {
      return { problem: { code: "no_answer", retryAfter: 1000 * Number(response.headers.get("Retry-After")) || 0 } };
    }
    const body = await response.json();
    return response.ok ? { value: body, replayed: response.headers.has("Idempotent-Replayed") } : { problem: body };
  } catch {
    return { problem: { code: "no_answer", retryAfter: 0 } };
  }
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {string} [key]
 * @returns {Promise<Answer<T>>}
 */
async function callAsShopper(method, path, body, key) {
  const who = shopper();
  // fetch throws at a header that is not ASCII, which would look like a lost connection.
  if (!who || /[^ -~]/.test(who.token)) return { problem: { code: "unauthenticated" } };
  const headers = new Headers();
  if (who.token) headers.set("Authorization", `Bearer ${who.token}`);
  if (body) headers.set("Content-Type", "application/json");
  if (key) headers.set("Idempotency-Key", key);
  return call(path, { method, headers, body: body && JSON.stringify(body), cache: "no-store" });
}

/** @returns {Promise<Answer<Stock>>} */
export function readStock() {
  return call(`${salePath}/stock${onlyItems}`);
}

/** @returns {Promise<Answer<Draw>>} */
export function readDraw() {
  return call(`${salePath}/draw`, { cache: "no-store" });
}

/** @param {AbortSignal} signal */
export function openLiveStock(signal) {
  return open(`${salePath}/stock/live${onlyItems}`, { signal, cache: "no-store" });
}

/** @returns {Promise<Answer<{reservations: Reservation[]}>>} the shopper's newest, newest first */
export function readReservations() {
  const userID = shopper()?.userID;
  return callAsShopper("GET", `${salePath}/reservations${userID ? `?${new URLSearchParams({ user_id: userID })}` : ""}`);
}

/**
 * @param {Units} units
 * @param {boolean} wait
 * @param {string} key
 * @returns {Promise<Answer<Reservation>>}
 */
export function reserve(units, wait, key) {
  return callAsShopper("POST", `${salePath}/reservations`, { ...units, wait: wait || undefined, user_id: shopper()?.userID || undefined }, key);
}

/**
 * @param {string} id
 * @param {Units} units
 * @returns {Promise<Answer<Reservation>>}
 */
export function change(id, units) {
  return callAsShopper("PATCH", `/v1/reservations/${encodeURIComponent(id)}`, units);
}

/**
 * @param {Reservation} reservation as it was shown: leaving the line must not give up a hold that has just come of it
 * @returns {Promise<Answer<Reservation>>}
 */
export function cancel({ id, status }) {
  return callAsShopper("POST", `/v1/reservations/${encodeURIComponent(id)}/cancel`, { if_status: status });
}
