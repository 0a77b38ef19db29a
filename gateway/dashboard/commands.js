// The buttons that steer a sale.
import { Problem, call, get, salePath } from "./api.js";
import { Dialog, announceChange, commands } from "./dialog.js";
import { byId, field, onPress } from "./dom.js";
import { createSale, editSale } from "./editor.js";
import { inDoubt } from "./explain.js";
import { count, nameOf, plural } from "./format.js";
import { notify } from "./notice.js";
import { restock } from "./restock.js";
import { readRevenue } from "./revenue.js";
import { showTerms, shownSale } from "./sale.js";
/** @import {Reading} from "./sale.js" */
/** @import {Sale} from "./types.js" */

// Pause turns into Resume, which a second tap or a bouncing key must not reach.
const settleMilliseconds = 600;

/** The sale whose pause or resumption got no answer, and is still to be read again. */
let doubted = "";

/**
 * By the next reading the button may do the opposite, so the advice cannot be to send it again.
 * @param {Reading} reading
 */
export function settleDoubt({ sale }) {
  if (doubted === sale.id) {
    byId("sale-error").textContent = "";
    notify(`The answer was lost. ${nameOf(sale)} is ${sale.paused ? "paused" : "not paused"} now.`, "failed");
  }
  doubted = "";
}

/** @param {Reading} reading */
async function pauseOrResume({ sale }) {
  try {
    /** @type {{answer: Sale}} */
    const { answer } = await call("POST", `${salePath(sale.id)}/${sale.paused ? "resume" : "pause"}`);
    showTerms(answer);
  } catch (error) {
    if (!(error instanceof Problem && error.inDoubt)) throw error;
    doubted = sale.id;
    announceChange();
    throw new Error(`${inDoubt} This page will say when it knows.`, { cause: error });
  }
  announceChange();
  await new Promise((resolve) => setTimeout(resolve, settleMilliseconds));
}

/** @param {Reading} reading */
async function edit({ sale }) {
  /** @type {Sale} */
  const fresh = await get(salePath(sale.id));
  if (shownSale()?.sale.id === sale.id) editSale(fresh);
}

/** @param {Reading} reading */
function end({ sale, stock }) {
  const dialog = new Dialog("end", `End ${nameOf(sale)}?`, sale.id);
  dialog.part(".consequence").textContent = [
    "Nobody can buy from now on.",
    stock.held ? `${plural(stock.held, "held unit")} can still be paid for.` : "",
    stock.waiting ? `The waiting list closes for good, with ${count(stock.waiting)} waiting.` : "",
  ].join(" ");
  dialog.show(async () => {
    await call("POST", `${salePath(sale.id)}/end`);
    return `${nameOf(sale)} has ended.`;
  });
}

/** @param {Reading} reading */
async function purge({ sale }) {
  const { charges_to_return: owed } = await readRevenue(sale.id);
  if (shownSale()?.sale.id !== sale.id) return;
  const dialog = new Dialog("purge", `Purge ${nameOf(sale)}?`, sale.id);
  dialog.part(".code").textContent = sale.id;
  dialog.part(".warning").textContent = owed ? `It has ${plural(owed, "charge")} still to return, which will no longer be listed.` : "";
  dialog.show(async () => {
    if (field(dialog.form, "id").value.trim() !== sale.id) throw new Error("That is not this sale's id.");
    await call("DELETE", salePath(sale.id));
    return `${nameOf(sale)} is being purged.`;
  });
}

export function offerCommands() {
  for (const id of ["new-sale", "first-sale"]) byId(id).addEventListener("click", createSale);
  /** @type {Record<string, (reading: Reading) => void | Promise<void>>} */
  const actions = { pause: pauseOrResume, edit, end, purge, restock: ({ sale, stock }) => restock(sale, stock) };
  for (const [id, action] of Object.entries(actions)) {
    onPress(byId(id), byId("sale-error"), async () => {
      const reading = shownSale();
      if (reading) await action(reading);
    });
  }
  commands.addEventListener("changed", () => (byId("sale-error").textContent = ""));
}
