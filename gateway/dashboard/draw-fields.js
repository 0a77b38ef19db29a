// The editor's fields that matter only with a draw or a waiting list.
import { field, find, isEdited, setShown } from "./dom.js";
import { duration } from "./format.js";
/** @import {Sale} from "./types.js" */

/** Winners are not at their screens when the draw is made. They need time to hear of it. */
const winnersHoldSeconds = 7200;

/**
 * @param {HTMLFormElement} form whose fields have the sale's terms
 * @param {Sale | null} sale
 */
export function offerDraw(form, sale) {
  const [opens, beacon, waitingList] = [field(form, "draw_opens_at"), field(form, "draw_beacon"), field(form, "waiting_list")];
  const [hold, lineHold] = [field(form, "hold_seconds"), field(form, "line_hold_seconds")];
  const hadDraw = Boolean(sale?.draw_opens_at);
  beacon.defaultChecked = sale?.draw_beacon ?? false;
  // A time that somebody chose is left alone.
  let suggesting = !hadDraw && (!sale || sale.line_hold_seconds === sale.hold_seconds);

  const update = () => {
    const draws = opens.value !== "";
    if (suggesting) lineHold.value = draws && hold.valueAsNumber < winnersHoldSeconds ? String(winnersHoldSeconds) : lineHold.defaultValue;
    beacon.disabled = hadDraw || !draws;
    for (const node of form.querySelectorAll(".of-draw")) node.toggleAttribute("hidden", !draws);
    setShown(find(form, ".of-line", HTMLElement), draws || waitingList.checked || isEdited(lineHold));
    find(form, ".of-line output", HTMLElement).textContent = lineHold.value && lineHold.validity.valid ? duration(lineHold.valueAsNumber) : "";
  };
  form.addEventListener("input", ({ target }) => {
    suggesting &&= target !== lineHold;
    update();
  });
  update();
}
