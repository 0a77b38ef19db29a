// Who changed the selected sale, and the story of one order. Both are read from the event log.
import { selectedSale } from "./address.js";
import { get, refusedWith } from "./api.js";
import { Dialog } from "./dialog.js";
import { byId, cell, element, keyedList, setShown, setText } from "./dom.js";
import { count, plural } from "./format.js";
import { changeTypes, describeChange, describeStep, whoDid } from "./history-words.js";
import { listingAfter, listTypes, noListing } from "./listing.js";
import { moment } from "./times.js";
/** @import {Listing} from "./listing.js" */
/** @import {LoggedEvent, Order, Sale, Stock} from "./types.js" */

/** @typedef {{id: string, time: string, who: string, what: string}} Entry */

const mostRows = 200;
const rereadMs = 30_000;

/**
 * @param {Record<string, string>} query
 * @returns {Promise<LoggedEvent[]>} the oldest first
 */
const readEvents = (query) => get(`v1/events?${new URLSearchParams(query)}`, { timeoutSeconds: 30 });

/**
 * @param {LoggedEvent} event
 * @param {string} what
 * @returns {Entry}
 */
const entryOf = (event, what) => ({ id: event.id, time: event.time, who: whoDid(event), what });

/** @param {Entry} entry */
const rowOf = ({ time, who, what }) => element("tr", {},
  cell("When", "placed", element("time", { dateTime: time }, moment(time))),
  cell("By", "who", element("bdi", {}, who)),
  cell("", "whole what", element("bdi", {}, what)));

/** @param {Order} order */
export async function showStory(order) {
  const sale = selectedSale();
  const events = await readEvents({ reservation_id: order.id });
  if (sale !== selectedSale()) return;
  const dialog = new Dialog("story", `Order of ${order.user_id}`, sale);
  dialog.part(".subject").textContent = order.id;
  dialog.part("tbody").append(...events.map((event) => rowOf(entryOf(event, describeStep(event)))));
  dialog.open();
}

/**
 * What has been read of the selected sale's changes.
 * @typedef {object} Changes
 * @property {Entry[]} newest first
 * @property {number} total
 * @property {string} after the position of the last
 * @property {Listing} listing as the last left it
 * @property {string} readFor the terms and totals that the page showed at the last reading
 * @property {number} readAt
 */
/** @returns {Changes} */
const noChanges = () => ({ newest: [], total: 0, after: "", listing: noListing, readFor: "", readAt: 0 });
let changes = noChanges();

const showRows = keyedList(byId("changes"), (/** @type {Entry} */ { id }) => id, (entry) => ({ node: rowOf(entry), update() {} }));

function showChanges() {
  const { newest, total } = changes;
  setShown(byId("change-table"), total > 0);
  showRows(newest);
  setText(byId("changes-note"), total > mostRows ? `the newest ${count(mostRows)} of ${count(total)}` : total ? plural(total, "change") : "");
}

export function resetChanges() {
  changes = noChanges();
  showChanges();
}

/**
 * Asks for new changes when the sale looks different. Some leave it looking the same, so it also asks now and then.
 * @param {{sale: Sale, version: string | null, stock: Stock} | null} shown
 */
export async function refreshChanges(shown) {
  if (!shown) return;
  const [known, { sale, version, stock }] = [changes, shown];
  const readFor = JSON.stringify([version, stock.total, stock.items?.map(({ total }) => total)]);
  if (readFor === known.readFor && Date.now() < known.readAt + rereadMs) return;
  try {
    for (const event of await readEvents({ sale_id: sale.id, types: [...changeTypes, ...listTypes].join(), ...(known.after ? { after: known.after } : {}) })) {
      const before = known.listing.terms;
      known.listing = listingAfter(known.listing, event);
      known.after = event.position;
      if (listTypes.includes(event.type)) continue;
      known.newest = [entryOf(event, describeChange(event, before, known.listing.terms)), ...known.newest.slice(0, mostRows - 1)];
      known.total++;
    }
    Object.assign(known, { readFor, readAt: Date.now() });
  } catch (error) {
    if (!refusedWith(error, 409) || error.code !== "cursor_invalid") throw error;
    changes = noChanges(); // The log was restored, and may have other changes.
  }
  showChanges();
}
