// The fields of the sale's form for one item's own limit and window.
import { field, find, isEdited, setText } from "./dom.js";
import { count } from "./format.js";
import { offerTime } from "./time-field.js";
import { fromField, moment } from "./times.js";
/** @import {Item} from "./types.js" */

export class OwnTerms {
  #limit;
  #starts;
  #ends;

  /**
   * @param {HTMLElement} row of the item
   * @param {Item} [item] one that the sale has
   */
  constructor(row, item) {
    this.#limit = field(row, "item_limit");
    this.#starts = field(row, "item_starts_at");
    this.#ends = field(row, "item_ends_at");
    if (item?.per_user_limit) this.#limit.defaultValue = String(item.per_user_limit);
    offerTime(this.#starts, item?.starts_at ?? null);
    offerTime(this.#ends, item?.ends_at ?? null);
    const summarize = () => setText(find(row, ".own-terms summary", HTMLElement), this.#summary());
    row.addEventListener("input", summarize);
    summarize();
  }

  /** The fields are folded away, so their heading says what they hold. */
  #summary() {
    const [limit, starts, ends] = [this.#limit.valueAsNumber, fromField(this.#starts.value), fromField(this.#ends.value)];
    const terms = [limit > 0 && `${count(limit)} per buyer`, starts && `from ${moment(starts.getTime())}`, ends && `until ${moment(ends.getTime())}`];
    return `Own limit and times: ${terms.filter(Boolean).join(", ") || "none"}`;
  }

  get edited() {
    return [this.#limit, this.#starts, this.#ends].some(isEdited);
  }

  /** Only the terms that were edited. An emptied field clears its term. */
  changes() {
    /** @param {HTMLInputElement} input */
    const timeIn = (input) => fromField(input.value)?.toISOString() ?? null;
    return {
      ...(isEdited(this.#limit) && { per_user_limit: this.#limit.valueAsNumber || 0 }),
      ...(isEdited(this.#starts) && { starts_at: timeIn(this.#starts) }),
      ...(isEdited(this.#ends) && { ends_at: timeIn(this.#ends) }),
    };
  }
}
