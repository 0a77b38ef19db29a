// Failures in a person's words.
import { Problem } from "./api.js";
import { sentence, words } from "./format.js";
import { moment } from "./times.js";

/** Why a charge pays for nothing. @type {Record<string, string>} */
const chargeRefusals = {
  payment_mismatch: "It does not match the order’s goods, subtotal or currency, or the buyer changed the hold.",
  reference_mismatch: "Another charge had already paid for the order.",
  hold_expired: "It came after the hold had expired.",
  wrong_status: "The buyer had no hold: it was cancelled, or their turn had not come.",
};

/** @param {string} code of a charge that was refused */
export const whyRefused = (code) => chargeRefusals[code] ?? sentence(words(code));

/** @type {Record<string, string>} */
const byCode = {
  payment_mismatch: `The payment was refused. ${chargeRefusals.payment_mismatch}`,
  reference_mismatch: `The payment was refused. ${chargeRefusals.reference_mismatch}`,
  unauthenticated: "The node does not know this key.",
  forbidden: "Your key may not do this.",
  gone: "This sale has been purged. Its orders are gone, and its id cannot be used again.",
  sale_exists: "A sale with this id already exists, and was left as it is. Choose another id.",
  insufficient_stock: "Not that many units are free. Held and sold units cannot be withdrawn.",
  already_drawn: "The draw has been made, so the start and the draw's opening can no longer change.",
  exceeds_order: "The buyer no longer has that many units. Close this and look at the order again.",
  wrong_status: "The order has changed in the meantime. Close this and look at it again.",
  rate_limited: "That was too many requests. Try again in a moment.",
};

/** The fields that the node's messages name, as the forms call them. @type {Record<string, string>} */
const fields = {
  starts_at: "the start",
  ends_at: "the end",
  early_starts_at: "early access",
  draw_opens_at: "the draw's opening",
  hold_seconds: "the hold",
  max_hold_seconds: "the longest hold",
  line_hold_seconds: "the hold after waiting",
  per_user_limit: "the limit per buyer",
  per_user: "the limit",
  waiting_list: "the waiting list",
  draw_beacon: "the beacon",
  sale_id: "a sale's id",
  delta: "the number of units",
};

// What is quoted is the shop's own text, and is matched only to be left alone.
const apiWords = /"(?:[^"\\]|\\.)*"|\b(item|limit|line)s\[(\d+)\](\.?)|\d{4}-\d\d-\d\dT[\d:.]+Z|\b(?:an? )?([a-z]+(?:_[a-z]+)+|delta)\b/g;

/** @param {string} detail */
function reworded(detail) {
  return detail.replace(apiWords, (/** @type {string} */ match, /** @type {string=} */ list, /** @type {string=} */ index, /** @type {string=} */ dot, /** @type {string=} */ field) => {
    if (list) return `${list} ${Number(index) + 1}${dot ? ": " : ""}`;
    if (field) return fields[field] ?? match;
    return match.startsWith('"') ? match : moment(match);
  });
}

export const inDoubt = "The node did not say whether this went through.";

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof Problem)) return error instanceof Error ? error.message : String(error);
  if (error.inDoubt) return `${inDoubt} Sending it again as it is cannot count twice.`;
  if (error.code === "busy") return `The node is busy: ${error.message}.`;
  return byCode[error.code] ?? sentence(reworded(error.message));
}
