// Events as sentences, for the history of a sale and of an order.
import { whyRefused } from "./explain.js";
import { count, duration, plural } from "./format.js";
import { money } from "./money.js";
import { moment } from "./times.js";
/** @import {EventCharge, EventData, EventTerms, Line, LoggedEvent} from "./types.js" */

/** @param {LoggedEvent} event */
export function whoDid({ type, data: { by, source } }) {
  if (by) return by;
  // Purchases have no name, and nor has any command to a node without keys.
  return source === "timer" || source === "line" || type === "SaleDrawn" ? "automatic" : "–";
}

/**
 * @param {number | undefined} quantity
 * @param {Line[] | undefined} lines
 */
const units = (quantity, lines) => lines?.map((line) => `${count(line.quantity)} × ${line.item}`).join(", ") ?? plural(quantity ?? 0, "unit");

/** @param {EventData} data */
const goods = ({ quantity, lines, subtotal, currency }) => `${units(quantity, lines)}${currency ? ` for ${money(subtotal ?? 0, currency)}` : ""}`;

/**
 * @param {EventCharge} charge
 * @param {string | undefined} saleCurrency
 */
function describeCharge(charge, saleCurrency) {
  const currency = charge.currency ?? saleCurrency ?? null;
  const amount = charge.amount == null ? charge.decimal_amount : money(charge.amount, currency);
  const refunded = charge.amount_refunded ? money(charge.amount_refunded, currency) : charge.decimal_amount_refunded;
  const name = ["The charge", charge.reference, amount && `of ${amount}`].filter(Boolean).join(" ");
  const part = refunded ? ` ${refunded} of it has been refunded.` : "";
  switch (charge.status) {
    case "accepted": return `${name} pays for it.${part}`;
    case "to_return": return `${name} was refused, and must be returned. ${whyRefused(charge.code ?? "")}${part}`;
    default: return `${name} has been refunded.`;
  }
}

/** @param {EventData} data */
function describeRelease({ reason, payment_failed: failed, quantity, lines }) {
  if (reason === "refunded") return `Refunded ${units(quantity, lines)}, back on sale.`;
  if (reason === "expired") return "The hold expired.";
  return failed ? "Cancelled the hold, because its payment failed." : "Cancelled the hold.";
}

/** @type {Record<string, string>} */
const whyNotRetaken = { sold_out: "too little stock was left", limit_reached: "the buyer had reached a limit", refunded: "the payment was refunded" };

/** @type {Record<string, (data: EventData) => string>} */
const orderSteps = {
  StockReserved: (data) => `${data.source === "line" ? "The entry’s turn came. " : ""}${data.expires_at ? `Held ${goods(data)} until ${moment(data.expires_at)}` : `Bought ${goods(data)}`}.`,
  LineJoined: (data) => `${data.draw ? "Entered the draw" : "Joined the waiting list"} with ${goods(data)}.`,
  LineLeft: ({ reason }) => (reason === "unserved" ? "The sale ended before the entry’s turn." : "Left the waiting list."),
  ReservationChanged: (data) => `Changed the hold from ${units(data.previous_quantity, data.previous_lines)} to ${goods(data)}.`,
  ReservationExtended: ({ expires_at: end }) => `Extended the hold until ${moment(end ?? 0)}.`,
  ReservationConfirmed: () => "Confirmed the order.",
  ReservationReleased: describeRelease,
  ReservationRetaken: (data) => `Sold ${goods(data)} after all, for a late payment.`,
  RetakeRuledOut: ({ reason = "" }) => `The hold cannot be taken again: ${whyNotRetaken[reason] ?? reason}.`,
  UnitsRefunded: (data) => `Refunded ${units(data.quantity, data.lines)}, ${data.restock ? "back on sale" : "kept off sale"}.${data.kept_quantity ? ` The buyer keeps ${units(data.kept_quantity, data.kept_lines)}.` : ""}`,
  ChargeRecorded: () => "",
  SalePurged: () => "Purged the sale, and this order’s history with it.",
};

/** @param {LoggedEvent} event of one order */
export function describeStep({ type, data }) {
  return `${orderSteps[type]?.(data) ?? type} ${data.charge ? describeCharge(data.charge, data.currency) : ""}`.trim();
}

/** @param {string | null | undefined} time */
const timeOrNone = (time) => (time ? moment(time) : "none");
/** @param {number | undefined} seconds */
const durationOrDefault = (seconds) => (seconds ? duration(seconds) : "the default");
/** @param {number | undefined} limit */
const limitOrNone = (limit) => (limit ? count(limit) : "none");
/** @param {string | undefined} name */
const quoted = (name) => (name ? `“${name}”` : "none");
/**
 * @param {number | undefined} price
 * @param {EventTerms} terms
 */
const priceOrNone = (price, { currency }) => (price == null ? "none" : money(price, currency ?? null));

/** The terms whose values are shown, by what the forms call them. @type {Record<string, (terms: EventTerms) => string>} */
const shownTerms = {
  "the name": ({ name }) => quoted(name),
  "the price": (terms) => priceOrNone(terms.price, terms),
  "the limit per buyer": ({ per_user_limit: limit }) => limitOrNone(limit),
  "the limits on items": ({ limits }) => limits?.map(({ items, per_user: most }) => `${count(most)} of ${items.join(", ")}`).join("; ") ?? "none",
  "the hold": ({ hold_seconds: seconds }) => duration(seconds),
  "the longest hold": ({ max_hold_seconds: seconds }) => durationOrDefault(seconds),
  "the hold after waiting": ({ line_hold_seconds: seconds }) => durationOrDefault(seconds),
  "the waiting list": ({ waiting_list: kept }) => (kept ? "on" : "off"),
  "the start": ({ starts_at: time }) => timeOrNone(time),
  "the end": ({ ends_at: time }) => timeOrNone(time),
  "early access": ({ early_starts_at: time }) => timeOrNone(time),
  "the draw’s opening": ({ draw_opens_at: time }) => timeOrNone(time),
};

/**
 * @param {string} what
 * @param {string} before
 * @param {string} after
 */
const change = (what, before, after) => (before === after ? "" : `Changed ${what} from ${before} to ${after}.`);

/**
 * @param {{metadata?: Record<string, string>}} before
 * @param {{metadata?: Record<string, string>}} after
 */
const sameMetadata = (before, after) => JSON.stringify(before.metadata ?? {}) === JSON.stringify(after.metadata ?? {});

/**
 * @param {EventTerms} before
 * @param {EventTerms} after
 */
function itemChanges(before, after) {
  // An item keeps its index for good.
  return (after.items ?? []).flatMap((item, index) => {
    const was = before.items?.[index];
    if (was === item) return [];
    return !was ? `Added the item ${item.id}.` : [
      change(`the name of ${item.id}`, quoted(was.name), quoted(item.name)),
      change(`the price of ${item.id}`, priceOrNone(was.price ?? undefined, before), priceOrNone(item.price ?? undefined, after)),
      change(`the limit per buyer of ${item.id}`, limitOrNone(was.per_user_limit), limitOrNone(item.per_user_limit)),
      change(`the start of ${item.id}`, timeOrNone(was.starts_at), timeOrNone(item.starts_at)),
      change(`the end of ${item.id}`, timeOrNone(was.ends_at), timeOrNone(item.ends_at)),
      sameMetadata(was, item) ? "" : `Changed the metadata of ${item.id}.`,
    ];
  });
}

/**
 * @param {EventTerms} before
 * @param {EventTerms} after
 * @param {string} time of the change
 */
function describeTerms(before, after, time) {
  const [mostShown, clockSkewMs] = [8, 2000];
  const ended = after.ends_at && after.ends_at !== before.ends_at && Date.parse(after.ends_at) <= Date.parse(time) + clockSkewMs;
  const changes = [
    before.paused === after.paused ? "" : `${after.paused ? "Paused" : "Resumed"} the sale.`,
    ...Object.entries(shownTerms).map(([what, show]) => (ended && what === "the end" ? "Ended the sale." : change(what, show(before), show(after)))),
    sameMetadata(before, after) ? "" : "Changed the metadata.",
    ...itemChanges(before, after),
  ].filter(Boolean);
  if (changes.length > mostShown + 1) changes.push(`And ${plural(changes.splice(mostShown).length, "more change")}.`);
  return changes.join(" ") || "Changed the terms.";
}

/** @param {Line[]} lines of an adjustment */
function describeLines(lines) {
  /** @param {Line[]} some */
  const named = (some) => (some.length > 4
    ? `${plural(some.reduce((total, { quantity }) => total + quantity, 0), "unit")} of ${plural(some.length, "item")}`
    : units(0, some));
  const added = lines.filter(({ quantity }) => quantity > 0);
  const withdrawn = lines.filter(({ quantity }) => quantity < 0).map(({ item, quantity }) => ({ item, quantity: -quantity }));
  if (!added.length) return `Withdrew ${named(withdrawn)}`;
  return `Added ${named(added)}${withdrawn.length ? ` and withdrew ${named(withdrawn)}` : ""}`;
}

/** The types of event that describeChange takes. */
export const changeTypes = ["SaleCreated", "SaleTermsChanged", "StockAdjusted", "SaleDrawn"];

/**
 * @param {LoggedEvent} event of a sale's own stream
 * @param {EventTerms | undefined} before the terms until then
 * @param {EventTerms | undefined} after the terms from then on
 */
export function describeChange({ type, time, data: { terms, delta = 0, item, lines, total = 0 } }, before, after) {
  if (lines) return `${describeLines(lines)}, for a total of ${count(total)}.`;
  if (!terms || !after) return `${delta < 0 ? "Withdrew" : "Added"} ${plural(Math.abs(delta), "unit")}${item ? ` of ${item}` : ""}, for a total of ${count(total)}.`;
  if (!before) return `Created the sale with ${plural(terms.stock, "unit")}.`;
  return type === "SaleDrawn" ? "Made the draw." : describeTerms(before, after, time);
}
