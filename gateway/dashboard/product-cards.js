// Draws the shopper's reservations, and asks before one is given up.
import { children, find, show, write, writeMoney } from "./product-dom.js";
import { allowance, isOpen, itemOf, passed, worthShowing } from "./product-rules.js";
import { checkoutFor, trial } from "./product-settings.js";
import * as words from "./product-words.js";

/** @import {Reservation} from "./product-api.js" */
/** @import {Situation} from "./product-rules.js" */
/** @typedef {{change: (hold: Reservation) => void, cancel: (reservation: Reservation) => void}} Actions */

const dialog = find("#leaving", HTMLDialogElement);
/** @type {Reservation | null} What the dialog asks about. */
let leaving = null;

/**
 * @param {Situation | null} situation
 * @param {boolean} idle false while a step or a change is under way
 * @param {Actions} actions
 */
export function drawCards(situation, idle, actions) {
  const shown = worthShowing(situation?.reservations ?? []);
  // Someone who was leaving the line has not agreed to give up the hold that it has just become.
  if (dialog.open && !shown.some(({ id, status }) => id === leaving?.id && status === leaving.status)) dialog.close();
  const cards = children("#reservations", "#reservation", shown.map(({ id }) => id));
  const news = situation && shown[0] ? words.ofReservation(shown[0], situation, trial).news : "";
  write("#outcome", news).dataset.status = shown[0]?.status ?? "";
  if (situation) cards.forEach((card, place) => drawCard(card, shown[place], situation, idle, actions));
}

/**
 * @param {HTMLElement} card
 * @param {Reservation} reservation
 * @param {Situation} situation
 * @param {boolean} idle
 * @param {Actions} actions
 */
function drawCard(card, reservation, situation, idle, actions) {
  const { status, caption, figure } = words.ofReservation(reservation, situation);
  card.dataset.status = reservation.status;
  write(".units", words.ofUnits(reservation, situation.stock), card);
  write(".status", status, card);
  show(".cost", reservation.subtotal != null, card);
  write(".each", words.ofKeptPrices(reservation, situation.stock), card);
  writeMoney(".subtotal", words.ofMoney(reservation.subtotal, situation.stock), card);
  show(".figure", Boolean(figure), card);
  write(".figure span", caption ?? "", card);
  write(".figure strong", figure ?? "", card);
  write(".number", words.ofNumber(reservation), card);
  show(".number", ["confirmed", "refunded"].includes(reservation.status) || (reservation.status === "held" && !checkoutFor(reservation.id)), card);

  const held = reservation.status === "held" && !passed(reservation.expires_at, situation.now);
  const checkout = held && idle ? checkoutFor(reservation.id) : null;
  show(".checkout", checkout !== null, card);
  if (checkout) find(".checkout", HTMLAnchorElement, card).href = checkout;

  show(".actions", idle && (held || reservation.status === "waiting"), card);
  show(".change", held && hasAlternatives(reservation, situation), card);
  find(".change", HTMLElement, card).onclick = () => actions.change(reservation);
  if (isOpen(reservation)) write(".cancel", words.ofLeaving(reservation, situation).action, card).onclick = () => ask(reservation, situation, actions);
}

/**
 * The form holds one item, so a cart of several, which only the shop can make, is changed at the shop. A hold of
 * an item that this page does not show is changed on that item's page.
 * @param {Reservation} hold
 * @param {Situation} situation
 */
function hasAlternatives(hold, situation) {
  if (hold.lines && (hold.lines.length > 1 || !itemOf(situation.stock, hold.lines[0].item))) return false;
  return (situation.stock.items?.length ?? 1) > 1 || allowance(situation, hold.lines?.[0].item, hold) > 1;
}

/**
 * @param {Reservation} reservation
 * @param {Situation} situation
 * @param {Actions} actions
 */
function ask(reservation, situation, actions) {
  const { action, question, consequence } = words.ofLeaving(reservation, situation);
  leaving = reservation;
  write("#question", question);
  write("#consequence", consequence);
  find("#stay", HTMLElement).onclick = () => dialog.close();
  write("#leave", action).onclick = () => {
    dialog.close();
    actions.cancel(reservation);
  };
  dialog.showModal();
}
