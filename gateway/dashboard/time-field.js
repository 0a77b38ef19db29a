// A field of the sale's form that takes a time.
import { find } from "./dom.js";
import { fromField, inUTC, toField, zone } from "./times.js";

/**
 * Repeats a time in UTC as it is entered.
 * @param {HTMLInputElement} input
 * @param {string | null} time as the sale has it
 */
export function offerTime(input, time) {
  const echo = find(input.parentElement ?? input, "output", HTMLElement);
  if (time) {
    input.defaultValue = toField(time);
    if (new Date(time).getSeconds()) input.step = "1";
    echo.textContent = inUTC(new Date(time));
  }
  input.addEventListener("input", () => {
    const entered = fromField(input.value);
    const missing = input.value && !entered ? `There is no such time in ${zone}.` : "";
    input.setCustomValidity(missing);
    echo.textContent = entered ? inUTC(entered) : missing;
  });
}
