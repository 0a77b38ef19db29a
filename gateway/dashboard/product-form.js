// The form in which a shopper chooses an item and a quantity, for a purchase or to change a hold.
import { children, find, show, write, writeMoney } from "./product-dom.js";
import { allowance, available, closure, isOpen, offerFor, priceOf, totalOf } from "./product-rules.js";
import * as words from "./product-words.js";

/** @import {Item, Reservation, Units} from "./product-api.js" */
/** @import {Offer, Situation} from "./product-rules.js" */

const form = find("#purchase", HTMLFormElement);
const quantity = find("#quantity", HTMLInputElement);
const search = find("#find", HTMLInputElement);
/** Of more items than this, the page lists only some, and has a search. */
const mostListed = 48;
/** Beyond this a limit is not worth a shopper's attention. */
const largestLimitShown = 1000;

/** @type {Offer | null} What the button says that it does, if it can be pressed. */
let offered = null;

const radios = () => [...form.querySelectorAll("input")].filter(({ type }) => type === "radio");

/** @returns {Units} */
export function chosen() {
  return { item: radios().find(({ checked }) => checked)?.value, quantity: quantity.valueAsNumber || 1 };
}

/** @param {Reservation} hold */
export function choose(hold) {
  for (const radio of radios()) radio.checked = radio.value === hold.lines?.[0].item;
  quantity.valueAsNumber = hold.quantity;
}

/** The next purchase starts from one unit, since the limits may no longer leave as many as the last had. */
export function resetQuantity() {
  quantity.valueAsNumber = 1;
}

export function focusForm() {
  (radios().find(({ checked }) => checked) ?? quantity).focus();
}

/** @param {{submit: (offer: Offer, units: Units) => void, edit: () => void, keep: () => void}} on */
export function listenToForm(on) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (offered) on.submit(offered, chosen());
  });
  // aria-disabled, unlike disabled, lets the button keep the focus. It also lets clicks through.
  find("#buy", HTMLElement).addEventListener("click", (event) => offered || event.preventDefault());
  form.addEventListener("input", on.edit);
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  find("#keep", HTMLElement).addEventListener("click", on.keep);
  for (const [button, step] of Object.entries({ "#fewer": -1, "#more": 1 })) {
    find(button, HTMLElement).addEventListener("click", () => {
      if (find(button, HTMLElement).ariaDisabled === "true") return;
      quantity.valueAsNumber = Math.max(1, Math.min(Math.round(chosen().quantity) + step, Number(quantity.max)));
      on.edit();
    });
  }
}

/**
 * @param {Situation | null} situation
 * @param {Reservation | undefined} changing
 * @param {string} obstacle what the button says while it cannot be pressed, whatever is chosen
 */
export function drawForm(situation, changing, obstacle) {
  offered = null;
  // One purchase at a time: another begins only when the last is paid for or over.
  const mayBuy = situation && situation.phase !== "ended" && !situation.reservations.some(isOpen) && allowance(situation) > 0;
  show("#purchase", Boolean(changing || mayBuy));
  if (!situation) return;
  drawItems(situation, changing);
  drawQuantity(allowance(situation, chosen().item, changing));

  const units = chosen();
  show("#sum", Boolean(situation.stock.currency));
  writeMoney("#total", words.ofMoney(totalOf(situation.stock, units, changing), situation.stock));
  const offer = offerFor(situation, units, changing);
  if (!obstacle && !form.hidden && !["short", "limit", "excess", "closed"].includes(offer)) offered = offer;
  write("#buy", obstacle || words.ofOffer(offer, situation, available(situation.stock, units.item, changing), units.item)).ariaDisabled = String(!offered);
  show("#keep", Boolean(changing));
}

/**
 * The first items that match the search. One that is chosen or held stays listed, whatever is searched for.
 * @param {Item[]} items
 * @param {Reservation[]} reservations
 */
function listed(items, reservations) {
  const wanted = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = items.filter(({ id, name }) => wanted.every((word) => `${id} ${name}`.toLowerCase().includes(word)));
  const kept = new Set([...found.slice(0, mostListed).map(({ id }) => id), chosen().item, ...reservations.filter(isOpen).map(({ lines }) => lines?.[0].item)]);
  write("#unlisted", found.length > mostListed ? words.ofUnlisted(found.length - mostListed) : found.length ? "" : words.noMatch);
  return items.filter(({ id }) => kept.has(id));
}

/**
 * @param {Situation} situation
 * @param {Reservation | undefined} changing
 */
function drawItems({ stock, now, reservations }, changing) {
  const all = stock.items ?? [];
  const items = all.length > mostListed ? listed(all, reservations) : all;
  show("#choice", all.length > 0);
  show("#find", all.length > mostListed);
  children("#items", "#item", items.map(({ id }) => id)).forEach((label, place) => {
    const item = items[place];
    const radio = find("input", HTMLInputElement, label);
    radio.value = item.id;
    radio.checked ||= all.length === 1;
    label.classList.toggle("out", item.remaining === 0 || closure(item, now) !== null);
    write(".name", item.name || item.id, label);
    writeMoney(".money", words.ofMoney(priceOf(stock, item.id, changing), stock), label);
    write(".soft", words.ofItemStock(item, now), label);
  });
}

/** @param {number} allowed */
function drawQuantity(allowed) {
  const most = Math.max(1, allowed);
  quantity.max = String(most);
  // A number that is too high stays in view, for the shopper to change.
  show("#amount", most > 1 || quantity.valueAsNumber !== 1 || document.activeElement === quantity);
  write("#limit", most <= largestLimitShown ? words.ofAllowance(most) : "");
  find("#fewer", HTMLElement).ariaDisabled = String(quantity.valueAsNumber <= 1);
  find("#more", HTMLElement).ariaDisabled = String(quantity.valueAsNumber >= most);
}
