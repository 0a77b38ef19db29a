// Creating a sale and editing its terms. Only what differs from the form's first state is sent.
import { saleLink } from "./address.js";
import { call, salePath } from "./api.js";
import { Dialog } from "./dialog.js";
import { field, find, isEdited } from "./dom.js";
import { offerDraw } from "./draw-fields.js";
import { nameOf } from "./format.js";
import { ItemEditor } from "./item-editor.js";
import { ItemFileField } from "./item-file.js";
import { PriceFields } from "./price-fields.js";
import { offerTime } from "./time-field.js";
import { zone } from "./times.js";
/** @import {FileItem, Sale} from "./types.js" */

const times = /** @type {const} */ (["draw_opens_at", "early_starts_at", "starts_at", "ends_at"]);
const plain = /** @type {const} */ (["name", "per_user_limit", "hold_seconds", "max_hold_seconds", "line_hold_seconds"]);

/**
 * @param {HTMLInputElement} input
 * @returns {string | number | boolean | null} null clears a term
 */
function valueOf(input) {
  if (input.type === "checkbox") return input.checked;
  if (input.type === "text") return input.value.trim();
  if (input.value === "") return null;
  return input.type === "number" ? input.valueAsNumber : new Date(input.value).toISOString();
}

/** @param {HTMLInputElement} input */
const differs = (input) => !input.disabled && (input.type === "checkbox" ? input.checked !== input.defaultChecked : isEdited(input));

/**
 * @param {HTMLFormElement} form
 * @param {string[]} names
 */
function changedTerms(form, names) {
  const inputs = names.map((name) => field(form, name)).filter(differs);
  return Object.fromEntries(inputs.map((input) => [input.name, valueOf(input)]));
}

/**
 * @param {string} title
 * @param {Sale | null} sale
 */
function newEditor(title, sale) {
  const dialog = new Dialog("editor", title, sale?.id);
  dialog.part(".zone").textContent = zone;
  dialog.part("[type=submit]").textContent = sale ? "Save" : "Create";
  for (const name of times) offerTime(field(dialog.form, name), sale?.[name] ?? null);
  for (const node of dialog.form.querySelectorAll(sale ? "[data-only=create]" : "[data-only=edit]")) node.remove();
  return dialog;
}

/**
 * A file takes the place of the items that were typed.
 * @param {Dialog} dialog
 * @param {PriceFields} prices
 * @param {(any: boolean) => void} chosen
 */
function offerFile(dialog, prices, chosen) {
  const file = new ItemFileField(dialog.part(".file-slot"), () => prices.forFile(), (any) => {
    Object.assign(find(dialog.form, ".items", HTMLFieldSetElement), { disabled: any, hidden: any });
    chosen(any);
  });
  for (const name of ["currency", "price"]) field(dialog.form, name).addEventListener("change", () => file.reread());
  return file;
}

/** @param {FileItem} item */
const termsOf = ({ id, name, stock, price, per_user_limit: limit }) => ({ id, name, stock, ...(price !== null && { price }), ...(limit > 0 && { per_user_limit: limit }) });

export function createSale() {
  const dialog = newEditor("New sale", null);
  const stock = field(dialog.form, "stock");
  offerDraw(dialog.form, null);
  const prices = new PriceFields(dialog.form, null);
  /** @param {boolean} any */
  const hideStock = (any) => {
    stock.disabled = any;
    dialog.part("label:has([name=stock])").hidden = any;
  };
  const items = new ItemEditor(dialog.form, null, prices, hideStock);
  const file = offerFile(dialog, prices, (any) => hideStock(any || items.hasItems));
  dialog.show(async () => {
    const id = field(dialog.form, "sale").value.trim();
    const terms = { ...changedTerms(dialog.form, ["stock", "segments", "waiting_list", "draw_beacon", ...plain, ...times]), ...prices.changes() };
    const body = { ...terms, ...(file.hasFile ? { items: (await file.items()).map(termsOf) } : items.changes()) };
    const { status } = await call("PUT", salePath(id), { body, timeoutSeconds: 30 });
    // After an attempt in doubt, the sale that exists is the one from that attempt.
    if (status !== 201 && !dialog.doubted) throw new Error("A sale with this id already exists, with these very terms. Nothing was created.");
    location.hash = saleLink(id);
    return `Created ${id}.`;
  });
}

/** @param {Sale} sale */
export function editSale(sale) {
  const dialog = newEditor(`Edit ${nameOf(sale)}`, sale);
  for (const name of plain) {
    const input = field(dialog.form, name);
    input.value = String(sale[name]);
    input.defaultValue = input.value; // A field drops line breaks, which is no edit.
  }
  field(dialog.form, "waiting_list").defaultChecked = sale.waiting_list;
  offerDraw(dialog.form, sale);
  const prices = new PriceFields(dialog.form, sale);
  const items = new ItemEditor(dialog.form, sale, prices, () => {});
  dialog.show(async () => {
    const body = { ...changedTerms(dialog.form, ["waiting_list", "draw_beacon", ...plain, ...times]), ...prices.changes(), ...items.changes() };
    if (!Object.keys(body).length) return "Nothing was changed.";
    await call("PATCH", salePath(sale.id), { body });
    return "Saved.";
  });
}
