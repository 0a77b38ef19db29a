// The fields of the sale's form that take a currency and prices.
import { field } from "./dom.js";
import { asTyped, parseCurrency, parsePrice } from "./money.js";
/** @import {Sale} from "./types.js" */

/**
 * Reads a field, and moves the focus there if its text will not do.
 * @template T
 * @param {HTMLInputElement} input
 * @param {string} name of the field, for the error
 * @param {(text: string) => T} parse
 */
function read(input, name, parse) {
  try {
    return parse(input.value);
  } catch (error) {
    input.focus();
    throw new Error(`${name}: ${error instanceof Error ? error.message : error}`);
  }
}

export class PriceFields {
  #sale;
  #currency;
  #price;

  /**
   * @param {HTMLFormElement} form
   * @param {Sale | null} sale null for a new one
   */
  constructor(form, sale) {
    this.#sale = sale;
    this.#currency = field(form, "currency");
    this.#price = field(form, "price");
    if (sale) Object.assign(this.#currency, { value: sale.currency ?? "", readOnly: true });
    this.fill(this.#price, sale?.price);
    // The style sheet shows the fields that apply. A sale that was created without a currency cannot gain one.
    const showFields = () => (form.dataset.prices = this.#priced() ? "on" : sale ? "never" : "off");
    this.#currency.addEventListener("input", showFields);
    showFields();
  }

  #priced() {
    return this.#currency.value.trim() !== "";
  }

  /**
   * @param {HTMLInputElement} input
   * @param {number | null | undefined} price that the sale has there
   */
  fill(input, price) {
    if (price != null) input.defaultValue = asTyped(price, this.#currency.value);
  }

  /**
   * @param {HTMLInputElement} input
   * @param {string} name of the field
   * @param {number | null | undefined} had the price that the sale has there
   * @returns {{price?: number}} empty if the price is as it was
   */
  changeOf(input, name, had) {
    if (!this.#priced()) return {};
    const currency = read(this.#currency, "Currency", parseCurrency);
    return read(input, name, (text) => {
      if (!text.trim() && had != null) throw new Error("It can be changed, but not removed.");
      const price = text.trim() ? parsePrice(text, currency) : null;
      return price === null || price === had ? {} : { price };
    });
  }

  /**
   * What the node must know to read the prices in a file. Unlike changes, it leaves the focus where it is.
   * @returns {Record<string, string>}
   */
  forFile() {
    if (!this.#priced()) return {};
    const currency = parseCurrency(this.#currency.value);
    return { currency, price: this.#price.value.trim() && String(parsePrice(this.#price.value, currency)) };
  }

  /** The sale's own terms currency and price, each only if it has changed. */
  changes() {
    if (!this.#priced() && this.#price.value.trim()) {
      this.#currency.focus();
      throw new Error("A price needs a currency, such as USD.");
    }
    const price = this.changeOf(this.#price, "Price", this.#sale?.price);
    return this.#priced() && !this.#sale ? { currency: parseCurrency(this.#currency.value), ...price } : price;
  }
}
