// Who is shopping: the holder of the shop's token, or whoever the trial fields name.
import { find, show } from "./product-dom.js";
import * as settings from "./product-settings.js";

/**
 * @typedef {object} Shopper
 * @property {string} token
 * @property {string} userID used on an open node, where there is no token
 * @property {boolean} early
 */

const fields = { buyer: find("#buyer", HTMLInputElement), token: find("#token", HTMLInputElement) };

/** @returns {Shopper | null} null for a visitor who is not signed in */
export function shopper() {
  const token = settings.trial ? fields.token.value.trim() : settings.token;
  const userID = settings.trial && !token ? fields.buyer.value.trim() : "";
  return token || userID ? { token, userID, early: claimsEarly(token) } : null;
}

/**
 * This decides only what the page offers. The gateway checks the signature.
 * @param {string} token
 */
function claimsEarly(token) {
  try {
    const claims = JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
    return /^(1|t|true)$/i.test(String(claims.early));
  } catch {
    return false;
  }
}

/** @param {() => void} onChange */
export function offerTrial(onChange) {
  if (!settings.trial) return;
  show("#trial", true);
  for (const [name, field] of Object.entries(fields)) {
    const key = `flashsale-trial-${name}`;
    withStorage(() => (field.value = sessionStorage.getItem(key) ?? field.value));
    field.addEventListener("input", () => {
      withStorage(() => sessionStorage.setItem(key, field.value));
      onChange();
    });
  }
}

/**
 * An answer must not arrive for somebody else.
 * @param {boolean} locked
 */
export function lockTrial(locked) {
  for (const field of Object.values(fields)) field.readOnly = locked;
}

/** @param {() => void} use */
export function withStorage(use) {
  try {
    use();
  } catch {
    // Where storage is blocked, a reload forgets the trial fields and the draw's commitment. Buying needs neither.
  }
}
