// The part of a form that takes a CSV file of items. The node reads the file, and this shows what it found.
import { call } from "./api.js";
import { cell, copyOf, element, field, find, setShown, setText } from "./dom.js";
import { explain } from "./explain.js";
import { count, plural } from "./format.js";
import { money } from "./money.js";
/** @import {FileItem, ItemFile} from "./types.js" */

const mostBytes = 16 * 2 ** 20;
const rowsShown = 100;

export class ItemFileField {
  #node = copyOf("item-file", HTMLElement);
  #query;
  #chosen;
  /** Its bytes are kept, so that what is sent is what was shown. @type {Promise<ArrayBuffer> | null} */
  #bytes = null;
  /** The latest reading, and the query that it was made with. @type {{query: string, file: Promise<ItemFile>} | null} */
  #reading = null;

  /**
   * @param {HTMLElement} slot that it takes the place of
   * @param {() => Record<string, string>} query says what the file is for. It may throw
   * @param {(any: boolean) => void} chosen hears whether there is a file
   */
  constructor(slot, query, chosen) {
    this.#query = query;
    this.#chosen = chosen;
    this.#part(".hint").textContent = slot.textContent;
    slot.replaceWith(this.#node);
    const input = field(this.#node, "items_file");
    this.#part(".choose").addEventListener("click", () => input.click());
    this.#part(".drop").addEventListener("click", () => {
      this.#take(undefined);
      this.#part(".choose").focus();
    });
    input.addEventListener("change", () => {
      this.#take(input.files?.[0]);
      input.value = ""; // Or choosing the same file, once it is corrected, would be no change.
    });
    this.#part(".columns").addEventListener("change", () => this.reread());
  }

  /** @param {string} selector */
  #part(selector) {
    return find(this.#node, selector, HTMLElement);
  }

  get hasFile() {
    return this.#bytes !== null;
  }

  /** @param {File | undefined} file */
  #take(file) {
    this.#bytes = file ? file.slice(0, mostBytes + 1).arrayBuffer() : null;
    this.#reading = null;
    field(this.#node, "skip_bad_rows").checked = false;
    setText(this.#part(".file-name"), file?.name ?? "");
    for (const selector of [".drop", ".reading"]) setShown(this.#part(selector), this.hasFile);
    this.#chosen(this.hasFile);
    this.#node.dispatchEvent(new Event("input", { bubbles: true }));
    this.reread();
  }

  #columns() {
    return [...this.#part(".columns").querySelectorAll("input")];
  }

  /** Reads the file again, if the form now asks for it to be read in another way. */
  reread() {
    if (this.hasFile) this.#read().catch(() => {}); // It shows its own failure.
  }

  async #read() {
    /** @type {Promise<ItemFile> | undefined} */
    let file;
    try {
      const query = new URLSearchParams(this.#query());
      for (const { name, value } of this.#columns()) {
        if (value.trim()) query.append("column", `${name.replace("column_", "")}=${value.trim() === "-" ? "" : value}`);
      }
      if (this.#reading?.query !== String(query)) {
        this.#reading = { query: String(query), file: this.#send(query) };
        this.#show(null, "Reading…", "");
      }
      const read = await (file = this.#reading.file);
      if (file === this.#reading?.file) this.#show(read, this.#summarise(read), "");
      return read;
    } catch (error) {
      if (!file || file === this.#reading?.file) {
        this.#reading = null;
        this.#show(null, "", explain(error).replace(/; name one as \w+=HEADER/, "; give its header under Columns").replace("by naming it as price=", "under Columns"));
      }
      throw error;
    }
  }

  /**
   * @param {URLSearchParams} query
   * @returns {Promise<ItemFile>}
   */
  async #send(query) {
    const csv = await this.#bytes;
    if (!csv || csv.byteLength > mostBytes) throw new Error("The file is over 16 MiB, which is the most. Leave out the columns that are not read.");
    return /** @type {ItemFile} */ ((await call("POST", `v1/items/preview?${query}`, { csv, timeoutSeconds: 30 })).answer);
  }

  /** @param {ItemFile} file */
  #summarise({ items, notes }) {
    const units = items.reduce((total, { stock }) => total + stock, 0);
    return [`Read ${plural(items.length, "item")} with ${plural(units, "unit")}.`, ...notes].join(" ");
  }

  /**
   * @param {ItemFile | null} file
   * @param {string} summary
   * @param {string} failure
   */
  #show(file, summary, failure) {
    const { items = [], bad_rows: bad = [], columns = {} } = file ?? {};
    setText(this.#part(".file-summary"), summary);
    setText(this.#part(".file-failure"), failure);
    if (/column/i.test(failure)) find(this.#node, "details", HTMLDetailsElement).open = true;
    for (const input of this.#columns()) input.placeholder = columns[input.name.replace("column_", "")] ?? "";

    setShown(this.#part(".bad"), bad.length > 0);
    setText(this.#part(".bad-count"), `Go on without the ${plural(bad.length, "bad row")}`);
    this.#part(".bad-rows").replaceChildren(...bad.map(({ row, detail }) => element("li", {}, element("strong", {}, `Row ${row}`), " ", detail)));

    const currency = items.length ? this.#query().currency : "";
    setShown(this.#part(".scroll"), items.length > 0);
    for (const heading of this.#node.querySelectorAll("th")) heading.hidden = !((heading.dataset.column ?? "id") in columns);
    this.#part("tbody").replaceChildren(...items.slice(0, rowsShown).map((item) => rowOf(item, columns, currency)));
    setText(this.#part(".more-rows"), items.length > rowsShown ? `And ${count(items.length - rowsShown)} more.` : "");
  }

  /** The file's items. It fails unless they were on show before, and any bad rows are to be skipped. */
  async items() {
    const shown = this.#reading?.file;
    const { items, bad_rows: bad } = await this.#read().catch(() => {
      throw new Error("The file cannot be used as it is. The cause is shown below its name.");
    });
    if (shown !== this.#reading?.file) throw new Error("The file has been read again. Check what was read, and then go on.");
    if (!items.length) throw new Error("No row of the file could be read.");
    if (bad.length && !field(this.#node, "skip_bad_rows").checked) {
      field(this.#node, "skip_bad_rows").focus();
      throw new Error(`The file has ${plural(bad.length, "bad row")}. Correct it and choose it again, or go on without them.`);
    }
    return items;
  }
}

/**
 * @param {FileItem} item
 * @param {Record<string, string>} columns that were read
 * @param {string} currency
 */
function rowOf({ row, id, name, stock, price, per_user_limit: limit }, columns, currency) {
  return element("tr", {},
    cell("", "name", element("bdi", {}, name || id), " ", element("bdi", { className: "note" }, name ? id : "")),
    cell("Row", "number", String(row)),
    cell("Units", "number", count(stock)),
    ...("price" in columns ? [cell("Price", "number", money(price, currency))] : []),
    ...("per_user_limit" in columns ? [cell("Per buyer", "number", limit ? count(limit) : "–")] : []));
}
