// Refunding an order, and cancelling a hold or an entry.
import { selectedSale } from "./address.js";
import { call } from "./api.js";
import { Dialog } from "./dialog.js";
import { element, field } from "./dom.js";
import { count, plural } from "./format.js";
import { money } from "./money.js";
/** @import {Order} from "./types.js" */

/** @param {Order} order */
const pathOf = ({ id }) => `v1/reservations/${encodeURIComponent(id)}`;

/** @param {Order} order */
const keptUnits = ({ lines, quantity }) => lines?.map((line) => `${count(line.quantity)} × ${line.item}`).join(", ") ?? count(quantity);

/**
 * An order that was refunded in steps still has the lines of the last, so only its count tells of them all.
 * @param {Order} order
 */
export function unitsOf(order) {
  const inSteps = order.status === "refunded" && order.refunded_quantity > order.quantity;
  return inSteps ? plural(order.refunded_quantity, "unit") : keptUnits(order);
}

/**
 * Makes a step hold only for the order as the dialog shows it.
 * @param {Order} order
 */
const asShown = ({ status, quantity }) => ({ if_status: status, if_quantity: quantity });

/**
 * @param {string} name of the template
 * @param {string} title
 * @param {Order} order
 */
function dialogFor(name, title, order) {
  const dialog = new Dialog(name, title, selectedSale());
  dialog.part(".subject").textContent = order.reference ? `${order.id} · ${order.reference}` : order.id;
  return dialog;
}

/** @param {Order} order */
function refund(order) {
  const dialog = dialogFor("refund", `Refund ${order.user_id}`, order);
  const rows = (order.lines ?? [{ item: "", quantity: order.quantity, unit_price: order.unit_price }]).map((line) => {
    const had = String(line.quantity);
    const input = element("input", { type: "number", required: true, min: "0", max: had, value: had });
    const price = order.currency ? `, at ${money(line.unit_price, order.currency)} each` : "";
    const title = element("span", {}, ...(line.item ? ["Units of ", element("bdi", {}, line.item), " to refund"] : ["Units to refund"]));
    dialog.part(".lines").append(element("label", { className: "roomy" }, title, input, element("span", {}, `Up to ${count(line.quantity)}${price}`)));
    return { line, input };
  });
  dialog.requireButton();
  dialog.show(async () => {
    const lines = rows.map(({ line, input }) => ({ item: line.item, quantity: input.valueAsNumber })).filter((line) => line.quantity > 0);
    const quantity = lines.reduce((total, line) => total + line.quantity, 0);
    if (!quantity) throw new Error("Choose at least one unit to refund.");
    const part = order.lines ? { lines } : { quantity };
    /** @type {Order} */
    const after = await dialog.postOnce(`${pathOf(order)}/refund`, { ...(quantity < order.quantity && part), restock: field(dialog.form, "restock").checked, ...asShown(order) });
    const kept = after.status === "refunded" ? "none" : count(after.quantity);
    return `${order.user_id} has now been refunded ${plural(after.refunded_quantity, "unit")}, and keeps ${kept}.`;
  });
}

/** @param {Order} order */
function cancel(order) {
  const what = order.status === "waiting" ? "entry" : "hold";
  const dialog = dialogFor("cancel", `Cancel the ${what} of ${order.user_id}?`, order);
  dialog.part(".consequence").textContent = what === "entry"
    ? "The buyer loses their place on the waiting list."
    : `${order.lines ? unitsOf(order) : plural(order.quantity, "unit")} will go back on sale, and the buyer can no longer pay.`;
  dialog.part("[type=submit]").textContent = `Cancel the ${what}`;
  dialog.show(async () => {
    /** @type {{answer: Order}} */
    const { answer } = await call("POST", `${pathOf(order)}/cancel`, { body: asShown(order) });
    return `The ${what} of ${order.user_id} is ${answer.status}.`;
  });
}

const cancelling = { name: "Cancel", open: cancel };
const steps = new Map([["confirmed", { name: "Refund", open: refund }], ["held", cancelling], ["waiting", cancelling]]);

/** @param {Order} order */
export const stepFor = (order) => steps.get(order.status);
