// One order in the table, with the step that it allows and a way to its charges and its history.
import { saleLink, selectedSale } from "./address.js";
import { get } from "./api.js";
import { refundOf, showCharges } from "./charges.js";
import { announceChange } from "./dialog.js";
import { byId, cell, element, onPress, setBadge, setShown, setText } from "./dom.js";
import { count } from "./format.js";
import { showStory } from "./history.js";
import { money } from "./money.js";
import { stepFor, unitsOf } from "./order-steps.js";
import { day, timeOfDay } from "./times.js";
/** @import {Row} from "./dom.js" */
/** @import {Order} from "./types.js" */

/**
 * The table can be seconds behind, so a step starts from the reservation itself.
 * @param {Order} listed
 */
async function begin(listed) {
  const [sale, step] = [selectedSale(), stepFor(listed)];
  /** @type {Order} */
  const order = await get(`v1/reservations/${encodeURIComponent(listed.id)}`);
  if (sale !== selectedSale()) return;
  if (step === stepFor(order)) {
    step?.open(order);
    return;
  }
  announceChange();
  throw new Error(`That order is ${order.status} by now.`);
}

/**
 * @param {Order} order
 * @returns {Row<Order>}
 */
export function orderRow(order) {
  const [status, units, refunded, reference] = [element("span", { className: "badge" }), element("bdi"), element("span", { className: "note" }), element("bdi")];
  const note = () => element("bdi", { className: "note below" });
  const [subtotal, paid, paidBack, paidBy, place] = [element("span"), note(), note(), note(), note()];
  const charges = element("button", { className: "small charges", ariaLabel: `Charges of ${order.user_id}` }, "Charges");
  const story = element("button", { className: "small story", ariaLabel: `History of the order of ${order.user_id}` }, "History");
  story.dataset.needs = "analyst";
  const button = element("button", { className: "small" });
  button.dataset.needs = "shop";
  let latest = order;
  onPress(button, byId("order-error"), () => begin(latest));
  onPress(charges, byId("order-error"), () => showCharges(latest));
  onPress(story, byId("order-error"), () => showStory(latest));
  return {
    node: element("tr", {},
      cell("", "name", element("bdi", {}, order.user_id), element("span", { className: "code note" }, order.id)),
      cell("Sale", "sale", element("a", { href: saleLink(order.sale_id) }, order.sale_id)),
      cell("Status", "", status, place),
      cell("Units", "units", units, " ", refunded),
      cell("Subtotal", "number priced", subtotal, paid, paidBack),
      cell("Reference", "whole reference", reference, paidBy),
      cell("Placed", "whole placed", element("span", {}, day(order.created_at)), " ", element("span", {}, timeOfDay(order.created_at))),
      cell("", "step", button, " ", charges, " ", story)),
    update(next) {
      latest = next;
      setBadge(status, next.status);
      setText(place, next.ahead == null ? "" : `place ${count(next.ahead + 1)}`);
      setText(units, unitsOf(next));
      setText(refunded, next.status === "confirmed" && next.refunded_quantity ? `(${count(next.refunded_quantity)} more refunded)` : "");
      setText(subtotal, money(next.subtotal, next.currency));
      setText(paid, next.amount == null ? "" : `${money(next.amount, next.currency)} paid`);
      setText(paidBack, refundOf(next));
      setText(reference, next.reference ?? "–");
      setText(paidBy, next.payment_reference && next.payment_reference !== next.reference ? `paid by ${next.payment_reference}` : "");
      const step = stepFor(next);
      setShown(button, step !== undefined);
      setText(button, step?.name ?? "");
      button.ariaLabel = step ? `${step.name} the order of ${next.user_id}` : null;
    },
  };
}
