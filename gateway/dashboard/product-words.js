// The sentences that the scripts show. A shop that translates the page changes this file and product.html.
import { awaitsDraw, closure, isOpen, itemOf, passed, stockFor } from "./product-rules.js";

/** @import {Draw, Item, Problem, Reservation, Stock} from "./product-api.js" */
/** @import {SeedCheck} from "./product-check.js" */
/** @import {Offer, Situation} from "./product-rules.js" */

const number = new Intl.NumberFormat().format;
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" }).format;
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }).format;

export const loading = "Loading…";
export const reconnecting = "Reconnecting…";
export const working = "One moment…";
export const retrying = "It is busy. Still trying…";
export const signIn = "Sign in to buy";
const howToEnter = "Enter at any time before then: being early gives no better chance.";

/**
 * @param {string} time
 * @param {number} now
 */
export function timeLeft(time, now) {
  const seconds = Math.max(0, Math.ceil((Date.parse(time) - now) / 1000));
  const days = Math.floor(seconds / 86_400);
  return (days ? `${days}d ` : "") + new Date(1000 * seconds).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
}

/**
 * @param {Situation} situation
 * @returns {{label: string, until?: string | null, about?: string}}
 */
export function ofPhase({ stock, phase, now, early, unread, draw, reservations }) {
  const invited = passed(stock.early_starts_at, now) ? "Early access is open to invited shoppers." : "";
  if (draw && !draw.seed && (phase === "open" || phase === "sold_out")) return { label: "The draw is being made" };
  switch (phase) {
    case "scheduled": {
      const openings = [
        { label: "Your early access starts in", until: early ? stock.early_starts_at : null },
        { label: "The draw opens in", until: stock.waiting_list ? stock.draw_opens_at : null },
        { label: "Starts in", until: stock.starts_at },
      ].filter(({ until }) => until);
      return { ...openings.sort((a, b) => Date.parse(a.until ?? "") - Date.parse(b.until ?? ""))[0], about: invited };
    }
    case "early":
      return { label: "Everyone else starts in", until: stock.starts_at, about: "You have early access." };
    case "draw":
      return { label: "The draw is in", until: stock.starts_at, about: `${reservations.some(isOpen) ? "" : howToEnter} ${invited}`.trim() };
    case "open":
      return { label: stock.ends_at ? "On sale now. Ends in" : "On sale now", until: stock.ends_at };
    case "sold_out":
      if (unread) return { label: reconnecting };
      return { label: "Sold out", about: `Units come back if someone does not pay${stock.waiting_list ? ", and go to the waiting list in order" : ""}.` };
    case "paused":
      return { label: "Paused for a moment", about: "This page will show when it goes on." };
    case "ended":
      return { label: "This sale has ended" };
  }
}

/**
 * @param {string} code why there is no sale to show
 * @returns {{title: string, advice: string}}
 */
export function ofAbsence(code) {
  return {
    unnamed: { title: "No sale is named", advice: "Check the link that brought you here: it should end in ?sale= and the sale's id." },
    not_found: { title: "We cannot find this sale", advice: "Check the link that brought you here, or come back later." },
    invalid_request: { title: "This product is not in the sale", advice: "Check the link that brought you here, or ask the shop." },
    gone: { title: "This sale is over", advice: "Its details are no longer kept. Ask the shop about an order." },
  }[code] ?? { title: "We cannot reach the shop", advice: `${reconnecting} If this lasts, check your connection.` };
}

/** Making a format is slow, and the page draws four times a second. @type {Intl.NumberFormat | undefined} */
let moneyFormat;

/**
 * Writes money as the shopper's language does, but with the node's decimals: the browser's own differ for some currencies.
 * @param {number | bigint | null | undefined} units
 * @param {Stock} stock
 */
export function ofMoney(units, { currency, currency_decimals }) {
  if (!currency) return "";
  if (units == null) return "–";
  const decimals = currency_decimals ?? 0;
  moneyFormat ??= new Intl.NumberFormat(undefined, { style: "currency", currency, minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  // A string is formatted exactly, where a division would round.
  return moneyFormat.format(/** @type {`${number}`} */ (`${units}e-${decimals}`));
}

/** @param {Stock} stock */
export function ofSalePrice(stock) {
  const prices = (stock.items ?? [stock]).map(({ price }) => price ?? 0);
  const lowest = Math.min(...prices);
  return (prices.some((price) => price > lowest) ? "From " : "") + ofMoney(lowest, stock);
}

/** @param {Stock} stock */
export const ofStock = ({ remaining, total }) => `${number(remaining)} of ${number(total)} left`;

/** @param {Situation} situation */
export function ofLine({ stock, now }) {
  return stock.waiting ? `${number(stock.waiting)} ${awaitsDraw(stock, now) ? "in the draw" : "waiting"}` : "";
}

/** @param {number} unlisted */
export const ofUnlisted = (unlisted) => `${number(unlisted)} more. Search to find yours.`;
export const noMatch = "Nothing has that name.";

/**
 * @param {Item} item
 * @param {number} now
 */
export function ofItemStock(item, now) {
  const { remaining, waiting, starts_at } = item;
  if (closure(item, now) === "ended") return "Ended";
  if (starts_at && closure(item, now)) return `From ${dayAndTime(Date.parse(starts_at))}`;
  if (remaining) return `${number(remaining)} left`;
  return waiting ? `${number(waiting)} waiting` : "Sold out";
}

/** @param {number} most */
export const ofAllowance = (most) => `Up to ${number(most)}`;

/** @param {number} most */
export const ofExcess = (most) => `You can have up to ${number(most)}. Choose fewer.`;

/**
 * @param {Offer} offer
 * @param {Situation} situation
 * @param {number} available
 * @param {string} [item]
 */
export function ofOffer(offer, { stock, now, phase: salePhase, reservations, unread }, available, item) {
  const phase = closure(itemOf(stock, item), now) ?? salePhase;
  return {
    reserve: reservations.some(({ status }) => status === "confirmed") ? "Reserve more" : "Reserve",
    enter: "Enter the draw",
    wait: "Join the waiting list",
    change: "Save the change",
    short: available ? `Only ${number(available)} left` : unread ? reconnecting : "Sold out",
    limit: "You have reached the limit",
    excess: "Choose fewer",
    closed: phase === "scheduled" ? "Not open yet" : phase === "paused" ? "Paused" : "Ended",
  }[offer];
}

/**
 * @param {string} item
 * @param {Stock} stock
 */
const nameOf = (item, stock) => itemOf(stock, item)?.name || item;

/**
 * @param {Reservation} reservation
 * @param {Stock} stock
 */
export function ofUnits({ lines, quantity }, stock) {
  const named = lines?.map((line) => `${number(line.quantity)} × ${nameOf(line.item, stock)}`);
  return named?.join(", ") ?? `${number(quantity)} × ${stock.name || stock.sale_id}`;
}

/**
 * The prices that a reservation has kept, whatever the sale's are now.
 * @param {Reservation} reservation
 * @param {Stock} stock
 */
export function ofKeptPrices({ lines = [], unit_price }, stock) {
  // U+2068 and U+2069 keep a name that reads from right to left from reordering the price beside it.
  if (lines.length > 1) return lines.map((line) => `\u2068${nameOf(line.item, stock)}\u2069: ${ofMoney(line.unit_price, stock)} each`).join("\n");
  return `${ofMoney(lines[0]?.unit_price ?? unit_price, stock)} each`;
}

/** @param {Reservation} reservation */
export const ofNumber = ({ id }) => `Reservation ${id}`;

/**
 * @param {Reservation} reservation
 * @param {Situation} situation
 * @param {boolean} naming whether to say whose it is, which helps while trying the page as several buyers
 * @returns {{status: string, news: string, caption?: string, figure?: string}}
 */
export function ofReservation(reservation, situation, naming = false) {
  const { status, expires_at, refunded_quantity } = reservation;
  const result = situation.results.get(reservation.id);
  if (status === "waiting") return ofEntry(reservation, situation);
  if (status === "held" && expires_at) {
    if (passed(expires_at, situation.now)) return { status: "Time is up", news: "The time to pay is up." };
    const end = Date.parse(expires_at);
    const by = (new Date(end).toDateString() === new Date(situation.now).toDateString() ? timeOfDay : dayAndTime)(end);
    const news = `${result === "won" ? "You won the draw. " : ""}Reserved for ${naming ? reservation.user_id : "you"}. Pay by ${by} to keep it.`;
    return { status: "Reserved", news, caption: "Time left to pay", figure: timeLeft(expires_at, situation.now) };
  }
  return {
    confirmed: { status: "Paid", news: `Paid, and yours. Thank you!${refunded_quantity ? ` ${number(refunded_quantity)} of your order went back, with a refund.` : ""}` },
    expired: { status: "Expired", news: `${result === "won" ? "You won the draw, but your" : "Your"} hold expired before it was paid for.` },
    cancelled: { status: "Cancelled", news: expires_at ? "Your hold was cancelled." : "Your entry was cancelled." },
    refunded: { status: "Refunded", news: "Your order was refunded." },
    unserved: { status: "Missed", news: `Sorry, ${result === "lost" ? "you did not win the draw, and " : ""}the sale ended before ${result === "undrawn" ? "its draw" : "your turn came"}.` },
  }[status] ?? { status, news: `Your reservation is ${status}.` };
}

/**
 * @param {Reservation} entry
 * @param {Situation} situation
 */
function ofEntry(entry, { stock, now, phase, results }) {
  const { ahead } = entry;
  if (awaitsDraw(stock, now)) return { status: "In the draw", news: "You are in the draw. Come back when it is drawn: if you win, you have a limited time to pay." };
  const result = results.get(entry.id);
  if (result === "undrawn") return { status: "In the draw", news: `You are in the draw. ${phase === "paused" ? "It waits until the sale goes on" : "Entries have closed, and the result will show here"}.` };
  const beingServed = phase !== "paused" && stockFor(stock, entry) && !closure(itemOf(stock, entry.lines?.[0].item), now);
  if (result === "unsettled" && beingServed) return { status: "Drawn", news: "The draw has been made. We are finding out how you did…" };
  const place = ahead == null ? {} : { caption: "Your place in line", figure: number(ahead + 1) };
  return { status: "In line", news: `${result === "lost" ? "You did not win the draw. " : ""}${ofProspects(entry, stock)}`, ...place };
}

/**
 * An entry that wants more than is free is passed over, so only one for a single unit is sure to be next.
 * @param {Reservation} entry
 * @param {Stock} stock
 */
function ofProspects(entry, stock) {
  const { ahead, quantity } = entry;
  const total = stockFor(stock, entry)?.total ?? Infinity;
  if (quantity > total) return `You are in line for ${number(quantity)}, but the sale has ${total ? `only ${number(total)}` : "none"}. Your turn can come only if the shop adds more.`;
  if (ahead == null) return "You are in line. We are finding your place…";
  const standing = ahead ? `You are in line, with ${number(ahead)} ahead of you.` : `You are ${quantity > 1 ? "first" : "next"} in line.`;
  if (quantity === 1) return `${standing} When your turn comes, we hold it for you.`;
  return `${standing} Your turn needs ${number(quantity)} to be free at once. Until then, someone who wants fewer may go before you.`;
}

/**
 * @param {Reservation} reservation
 * @param {Situation} situation
 */
export function ofLeaving({ id, status }, { stock, now, results }) {
  if (status === "held") return { action: "Give it up", question: "Give up your hold?", consequence: "Someone else can take it at once." };
  if (awaitsDraw(stock, now)) return { action: "Leave the draw", question: "Leave the draw?", consequence: "You can enter again until it is drawn." };
  if (results.has(id) && results.get(id) !== "lost") return { action: "Leave the draw", question: "Leave the draw?", consequence: "Entries have closed, so you cannot enter again." };
  return { action: "Leave the line", question: "Leave the line?", consequence: "If you join again, you start at the back." };
}

/** @param {Draw} draw */
export function ofMethod({ beacon_round, commitment }) {
  const ranks = "Each entry's rank is computed from a random seed, and the lowest ranks are served first.";
  if (beacon_round) return `${ranks} The seed comes from a public beacon, which publishes this round only after entries have closed.`;
  return commitment ? `${ranks} The shop fixed the seed in advance. The commitment is its fingerprint, and no other seed fits it.` : ranks;
}

/** @param {SeedCheck} check */
export function ofSeedCheck(check) {
  return {
    remembered: "Your browser has checked that the seed fits the commitment, which is the one that it saw before the draw.",
    committed: "Your browser has checked that the seed fits this commitment.",
    beacon: "Your browser has checked that the seed follows from this signature. Open the round to see that the beacon has the same signature.",
    uncommitted: "This draw had no commitment, so nothing shows when its seed was chosen.",
    changed: "The commitment is not the one that your browser saw before the draw. Ask the shop why.",
    mistimed: "This is not the round that the sale's start calls for. Ask the shop why.",
    mismatch: "The seed does not fit what is shown above. Ask the shop why.",
    insecure: "Your browser can check the draw only on a page whose address begins with https.",
  }[check];
}

/**
 * @param {Reservation} entry
 * @param {string | undefined} rank in hex, once it has been computed
 */
export function ofRank({ user_id, weight = 1 }, rank) {
  if (!rank) return weight > 1 ? `Your entry has a weight of ${weight}: it gets ${weight} hashes, and its rank is the lowest.` : "";
  const fraction = (Math.floor(parseInt(rank.slice(0, 12), 16) / 16 ** 12 * 1e6) / 1e6).toLocaleString(undefined, { minimumFractionDigits: 6 });
  const how = weight > 1 ? `Your entry has a weight of ${weight}, so its rank is the lowest of these ${weight} hashes:` : "In full, it is this hash:";
  return `Your rank is ${fraction}, on a scale from 0 to 1. Your browser computed it from the seed and your id, \u2068${user_id}\u2069. ${how}`;
}

/**
 * @param {Problem} problem
 * @param {boolean} hasToken
 */
export function ofProblem({ code, remaining }, hasToken) {
  return {
    sold_out: remaining ? `Only ${number(remaining)} left. Choose fewer.` : "Sorry, that has just sold out.",
    limit_reached: "That would be more than one shopper may have. Choose fewer, or another kind.",
    too_many_holds: "You have left too many reservations unpaid to make another in this sale. Ask the shop for help.",
    line_full: "The waiting list is full. Try again later.",
    not_started: "The sale has not started yet. Try again when it does.",
    paused: "The sale is paused. Try again in a moment.",
    ended: "Sorry, the sale has ended.",
    unauthenticated: hasToken ? "Your sign-in has expired or is not valid. Reload the page, or sign in again." : "Please sign in to take part in this sale.",
    forbidden: "Your sign-in is not for this sale. Open the sale from the shop's own page, or ask the shop.",
    no_answer: "We could not get an answer. Try again: nothing will happen twice.",
  }[code] ?? "That did not work. Reload the page and try again, or ask the shop.";
}
