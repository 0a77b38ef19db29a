// What the page offers, as pure functions of what the gateway has said. The gateway decides in the end.

/** @import {Draw, Item, Reservation, Stock, Units} from "./product-api.js" */
/** @typedef {"scheduled" | "early" | "draw" | "open" | "sold_out" | "paused" | "ended"} Phase */
/** @typedef {"reserve" | "enter" | "wait" | "change" | "short" | "limit" | "excess" | "closed"} Offer */
/** @typedef {"undrawn" | "unsettled" | "won" | "lost"} Result What became of an entry. It is unsettled while the winners are being served. */
/**
 * @typedef {object} Situation
 * @property {Stock} stock
 * @property {Reservation[]} reservations
 * @property {Phase} phase
 * @property {number} now
 * @property {boolean} early whether the shopper has early access
 * @property {boolean} unread whether the shopper's reservations could not be read yet, so that they may have a hold
 * @property {Draw | null} draw null in a sale without one, and until it has been read
 * @property {Map<string, Result>} results by the ids of the reservations that entered the draw
 */

const mostUnits = 1_000_000;
/** How long after a hold's end a payment that was under way may still buy it. */
const latePayments = 5 * 60_000;

/**
 * @param {string | null | undefined} time
 * @param {number} now
 */
export function passed(time, now) {
  return time != null && now >= Date.parse(time);
}

/**
 * Goes by the clock as well as the state, so that a stream that is late locks nobody out at the start.
 * @param {Stock} stock
 * @param {number} now
 * @param {boolean} early
 * @returns {Phase}
 */
export function phaseOf(stock, now, early) {
  if (stock.state === "ended" || passed(stock.ends_at, now)) return "ended";
  if (stock.state === "paused") return "paused";
  if (!beforeStart(stock, now)) return stock.remaining > 0 ? "open" : "sold_out";
  if (early && passed(stock.early_starts_at, now)) return "early";
  return stock.state === "draw" || (stock.waiting_list && passed(stock.draw_opens_at, now)) ? "draw" : "scheduled";
}

/**
 * @param {Stock} stock
 * @param {number} now
 */
function beforeStart(stock, now) {
  return !["open", "sold_out"].includes(stock.state) && stock.starts_at !== null && !passed(stock.starts_at, now);
}

/**
 * @param {Stock} stock
 * @param {number} now
 */
export function awaitsDraw(stock, now) {
  return Boolean(stock.draw_opens_at) && beforeStart(stock, now);
}

/**
 * Why an item's own times keep it from being sold, if they do.
 * @param {Item | undefined} item
 * @param {number} now
 * @returns {"scheduled" | "ended" | null}
 */
export function closure(item, now) {
  if (passed(item?.ends_at, now)) return "ended";
  return item?.starts_at && !passed(item.starts_at, now) ? "scheduled" : null;
}

/**
 * @param {Stock} stock
 * @param {string} [item]
 */
export const itemOf = (stock, item) => stock.items?.find(({ id }) => id === item);

/** @param {Reservation} reservation */
export function isOpen({ status }) {
  return status === "held" || status === "waiting";
}

/** @param {Reservation} reservation */
export function countsTowardsLimits(reservation) {
  return isOpen(reservation) || reservation.status === "confirmed";
}

/**
 * Those that still matter and the newest, with any that needs the shopper first.
 * @param {Reservation[]} reservations
 */
export function worthShowing(reservations) {
  /** @param {Reservation} reservation */
  const urgency = ({ status }) => ["waiting", "held"].indexOf(status);
  return reservations.filter((one, place) => place === 0 || countsTowardsLimits(one)).sort((a, b) => urgency(b) - urgency(a));
}

/**
 * The most of an item that the limits leave the shopper. Without an item, the most of all together.
 * @param {Situation} situation
 * @param {string} [item]
 * @param {Reservation} [changing] a hold that the units would replace
 */
export function allowance({ stock, reservations }, item, changing) {
  const lines = reservations
    .filter((one) => countsTowardsLimits(one) && one.id !== changing?.id)
    .flatMap((one) => one.lines ?? [{ item: "", quantity: one.quantity }]);
  /** @param {string[]} [items] */
  const taken = (items) => lines.reduce((sum, line) => sum + (!items || items.includes(line.item) ? line.quantity : 0), 0);
  const limits = (stock.limits ?? []).filter(({ items }) => item !== undefined && items.includes(item));
  const own = itemOf(stock, item);
  if (own?.per_user_limit) limits.push({ items: [own.id], per_user: own.per_user_limit });
  const overall = stock.per_user_limit ? stock.per_user_limit - taken() : mostUnits;
  const left = Math.min(mostUnits, overall, ...limits.map(({ items, per_user }) => per_user - taken(items)));
  // A lowered limit takes nothing back.
  return Math.max(left, heldOf(item, changing));
}

/**
 * @param {string | undefined} item
 * @param {Reservation} [hold]
 */
function heldOf(item, hold) {
  return hold && hold.lines?.[0].item === item ? hold.quantity : 0;
}

/**
 * @param {Stock} stock
 * @param {string} [item]
 */
function stockOf(stock, item) {
  return itemOf(stock, item) ?? stock;
}

/**
 * @param {Stock} stock
 * @param {string} [item]
 * @param {Reservation} [changing]
 */
export function available(stock, item, changing) {
  return stockOf(stock, item).remaining + heldOf(item, changing);
}

/**
 * The stock that an entry waits for, unless the page shows only other items.
 * @param {Stock} stock
 * @param {Reservation} entry
 */
export function stockFor(stock, entry) {
  return stock.items ? itemOf(stock, entry.lines?.[0].item) : stock;
}

/**
 * What one unit would cost. A hold that is being changed keeps the price of the item that it has.
 * @param {Stock} stock
 * @param {string} [item]
 * @param {Reservation} [changing]
 * @returns {number | null} null in a sale without prices, and until an item is chosen
 */
export function priceOf(stock, item, changing) {
  if (!stock.items) return changing?.unit_price ?? stock.price ?? null;
  return changing?.lines?.find((line) => line.item === item)?.unit_price ?? itemOf(stock, item)?.price ?? null;
}

/**
 * @param {Stock} stock
 * @param {Units} units
 * @param {Reservation} [changing]
 * @returns {bigint | null} null also while the quantity that is being typed makes no sense
 */
export function totalOf(stock, { item, quantity }, changing) {
  const price = priceOf(stock, item, changing);
  return price !== null && Number.isInteger(quantity) && quantity > 0 && quantity <= mostUnits ? BigInt(price) * BigInt(quantity) : null;
}

/**
 * What pressing the button would do.
 * @param {Situation} situation
 * @param {Units} units
 * @param {Reservation} [changing]
 * @returns {Offer}
 */
export function offerFor(situation, { item, quantity }, changing) {
  const { stock, phase, now } = situation;
  if (quantity <= heldOf(item, changing)) return "change";
  const own = closure(itemOf(stock, item), now);
  // A draw takes entries for an item that starts later, but not for one that has ended.
  if (["scheduled", "paused", "ended"].includes(phase) || own === "ended" || (own && phase !== "draw")) return "closed";
  if (allowance(situation, item, changing) < 1) return "limit";
  if (allowance(situation, item, changing) < quantity) return "excess";
  const short = available(stock, item, changing) < quantity;
  if (changing) return short ? "short" : "change";
  if (phase === "draw") return "enter";
  if (stock.waiting_list && awaitsDraw(stock, now)) return short ? "enter" : "reserve";
  if (stock.waiting_list && situation.draw?.seed === null) return "wait"; // Nothing is sold between the start and the draw.
  // Free units go to the line first.
  if (stock.waiting_list && (short || (item !== undefined || !stock.items) && stockOf(stock, item).waiting > 0)) return "wait";
  return short ? "short" : "reserve";
}

/**
 * Whether the page's own knowledge bears a refusal out. It is undefined for one that the page cannot judge.
 * @param {string} code
 * @param {Situation} situation
 * @param {Units} units
 * @param {Reservation} [changing]
 */
export function bearsOut(code, situation, { item, quantity }, changing) {
  const { stock, phase, now } = situation;
  const own = closure(itemOf(stock, item), now);
  return {
    sold_out: available(stock, item, changing) < quantity,
    limit_reached: allowance(situation, item, changing) < quantity,
    not_started: phase === "scheduled" || own === "scheduled",
    paused: phase === "paused",
    ended: phase === "ended" || own === "ended",
  }[code];
}

/**
 * How long until the reservations are read again. A crowd mostly waits or looks on, so those two read seldom.
 * @param {Reservation[]} reservations
 * @param {Stock | null} stock
 * @param {number} now
 * @param {number} reads how many there have been since the page loaded or the shopper acted
 */
export function readingInterval(reservations, stock, now, reads) {
  const [often, seldom] = [3000, 30_000];
  const intervals = reservations.filter(isOpen).map(({ status, ahead, expires_at }) => {
    if (status === "held") return expires_at && !passed(expires_at, now) ? Math.min(often, Date.parse(expires_at) - now + 250) : often;
    if (stock && awaitsDraw(stock, now)) return seldom;
    return ahead == null ? often : often + 100 * ahead;
  });
  const [newest] = reservations;
  const mayBePaidLate = newest?.expires_at && ["expired", "cancelled"].includes(newest.status) && !passed(newest.expires_at, now - latePayments);
  return Math.min(mayBePaidLate ? often : seldom, often * Math.max(1, reads) ** 2, ...intervals);
}
