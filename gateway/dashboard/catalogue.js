// Reading a sale whose items are too many to fetch every second.
import { call, get, refusedWith, salePath } from "./api.js";
import { commands } from "./dialog.js";
import { mostListed } from "./item-search.js";
/** @import {ItemStock, Sale, Stock} from "./types.js" */

/** @param {Sale} sale */
export const isCatalogue = (sale) => (sale.items?.length ?? 0) > mostListed;

/** @typedef {{sale: Sale, version: string | null}} Terms */

/** @type {Terms | null} */
let lastTerms = null;

/**
 * A catalogue's terms can take megabytes, so they are read whole only when their version has changed.
 * @param {string} id
 * @returns {Promise<Terms>}
 */
export async function readTerms(id) {
  /** @param {string} query */
  const read = async (query) => {
    /** @type {{answer: Sale, headers: Headers}} */
    const { answer, headers } = await call("GET", salePath(id) + query);
    return { sale: answer, version: headers.get("Terms-Version") };
  };
  const known = lastTerms;
  if (known?.sale.id === id && isCatalogue(known.sale) && known.version && (await read("?brief=true")).version === known.version) return known;
  return (lastTerms = await read(""));
}

/**
 * Queries that ask for some items between them. Each stays below the 8 KB that proxies commonly allow a URL.
 * @param {string[]} ids
 */
export function itemQueries(ids) {
  const longest = 6000;
  /** @type {string[]} */
  const queries = [];
  for (const item of ids) {
    const parameter = String(new URLSearchParams({ item }));
    const fits = (queries.at(-1)?.length ?? longest) + parameter.length < longest;
    queries.push(fits ? `${queries.pop()}&${parameter}` : parameter);
  }
  return queries;
}

/**
 * @param {Sale} sale
 * @param {string[]} ids
 * @returns {Promise<ItemStock[]>} it may lack items that were added a moment ago
 */
export async function readCounts(sale, ids) {
  const counts = [];
  for (const query of itemQueries(ids)) {
    try {
      /** @type {Stock} */
      const stock = await get(`${salePath(sale.id)}/stock?${query}`);
      counts.push(...(stock.items ?? []));
    } catch (error) {
      if (!refusedWith(error, 422)) throw error;
    }
  }
  return counts;
}

/** Only the whole stock tells which items are sold out, so it is read this seldom. */
const soldOutMilliseconds = 10_000;
/** @type {{sale: string, ids: Set<string>, dueAt: number} | null} */
let soldOut = null;
commands.addEventListener("changed", () => soldOut && (soldOut.dueAt = 0));

/** @param {Sale} sale */
export async function refreshSoldOut({ id }) {
  if (soldOut?.sale === id && Date.now() < soldOut.dueAt) return;
  /** @type {Stock} */
  const { items = [] } = await get(`${salePath(id)}/stock`);
  soldOut = { sale: id, ids: new Set(items.filter(({ remaining }) => remaining === 0).map((item) => item.id)), dueAt: Date.now() + soldOutMilliseconds };
}

/**
 * @param {Sale} sale
 * @returns {Set<string> | null} null until they have been read
 */
export const soldOutIDs = ({ id }) => (soldOut?.sale === id ? soldOut.ids : null);
