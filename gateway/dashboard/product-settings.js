// What the shop's server wrote into the page. Of all this a link can choose only the sale and its items, so it cannot
// send a shopper or a token anywhere else.
import { find } from "./product-dom.js";

const written = find("#product", HTMLElement).dataset;
const linked = new URLSearchParams(location.search);
const named = (written.sale || linked.get("sale") || "").trim();

/** Empty unless it could be a sale's id. */
export const sale = /^[\w-]{1,64}$/.test(named) ? named : "";
/** The ids of the items to show, or none for all of the sale's. */
export const items = written.items?.trim() ? idsIn(written.items.trim()) : linked.getAll("item").filter(Boolean);
export const gateway = written.gateway?.trim().replace(/\/+$/, "") || "..";
export const token = written.token?.trim() ?? "";
/** Whether the page is being tried out, with no shop behind it. */
export const trial = !token && !written.checkout;

const checkout = written.checkout ? webAddress(written.checkout) : null;

/**
 * Text that is not a JSON list is one id. So a mistake shows as an item that the sale lacks, and never as all items.
 * @param {string} text
 * @returns {string[]}
 */
function idsIn(text) {
  try {
    const ids = JSON.parse(text);
    return Array.isArray(ids) && ids.length ? ids.map(String) : [text];
  } catch {
    return [text];
  }
}

/** @param {string} text */
function webAddress(text) {
  const link = Object.assign(document.createElement("a"), { href: text });
  if (["http:", "https:"].includes(link.protocol)) return link.href;
  console.error("data-checkout must be an http or https address.");
  return null;
}

/**
 * @param {string} reservation
 * @returns {string | null} where to pay for it
 */
export function checkoutFor(reservation) {
  if (!checkout) return null;
  const address = new URL(checkout);
  address.searchParams.set("reservation", reservation);
  return address.href;
}
