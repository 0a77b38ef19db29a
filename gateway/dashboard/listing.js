// Folds a sale's events into its terms. Only the events that change the items or the limits carry them.
/** @import {EventTerms, LoggedEvent} from "./types.js" */

/**
 * @typedef {object} Listing
 * @property {EventTerms | undefined} terms with all their items and limits
 * @property {NonNullable<EventTerms["items"]>} staged the items that wait for the next change of terms
 */

/** The types of event that carry only items. */
export const listTypes = ["ItemsListed", "ItemsChanged"];

/** @type {Listing} */
export const noListing = { terms: undefined, staged: [] };

/**
 * @param {Listing} listing
 * @param {LoggedEvent} event of a sale's own stream
 * @returns {Listing}
 */
export function listingAfter(listing, { type, data: { terms, items = [], changed_items: changed = 0, new_limits: newLimits } }) {
  const { terms: before, staged } = listing;
  if (type === "ItemsChanged") return { terms: before, staged: [...staged, ...items] };
  if (type === "ItemsListed" && before) return { terms: { ...before, items: [...(before.items ?? []), ...items] }, staged };
  if (!terms) return listing;
  if (terms.items || !before?.items) return { terms, staged: [] };
  const byId = new Map([...before.items, ...staged.slice(staged.length - changed)].map((item) => [item.id, item]));
  const limits = newLimits ? terms.limits : before.limits;
  return { terms: { ...terms, items: [...byId.values()], ...(limits ? { limits } : {}) }, staged: [] };
}
