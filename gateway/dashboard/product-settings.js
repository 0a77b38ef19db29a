// What the shop's server wrote into the page. Of all this a link can choose only the sale, so it cannot send a shopper
// or a token anywhere else.
import { find } from "./product-dom.js";

const written = find("#product", HTMLElement).dataset;
const named = (written.sale || new URLSearchParams(location.search).get("sale") || "").trim();

/** Empty unless it could be a sale's id. */
export const sale = /^[\w-]{1,64}$/.test(named) ? named : "";
export const gateway = written.gateway?.trim().replace(/\/+$/, "") || "..";
export const token = written.token?.trim() ?? "";
/** Whether the page is being tried out, with no shop behind it. */
export const trial = !token && !written.checkout;

const checkout = written.checkout ? webAddress(written.checkout) : null;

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
