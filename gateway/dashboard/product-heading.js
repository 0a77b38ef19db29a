// Draws the sale's name and price, its countdown and its stock.
import { find, show, write, writeMoney } from "./product-dom.js";
import * as words from "./product-words.js";

/** @import {Situation} from "./product-rules.js" */

/**
 * @param {Situation} situation
 * @param {boolean} connected
 */
export function drawHeading(situation, connected) {
  const { stock, now, phase, reservations } = situation;
  const name = stock.name || stock.sale_id;
  const hold = reservations.find(({ status }) => status === "held");
  write("title", hold ? `${words.ofReservation(hold, situation).status} · ${name}` : name);
  write("#name", name);
  writeMoney("#price", stock.currency ? words.ofSalePrice(stock) : "");

  const { label, until, about } = words.ofPhase(situation);
  write("#phase", label);
  write("#countdown", until ? words.timeLeft(until, now) : "");
  if (until) find(".clock", HTMLElement).classList.add("counted");
  write("#about", about ?? "");

  show("#stock", phase !== "ended");
  find("#gauge", HTMLProgressElement).value = stock.remaining / (stock.total || 1);
  write("#left", connected ? words.ofStock(stock) : words.reconnecting);
  write("#waiting", words.ofLine(situation));
}

/** @param {string | undefined} code why there is no sale to show, unless it is still loading */
export function drawAbsence(code) {
  const { title, advice } = code ? words.ofAbsence(code) : { title: words.loading, advice: "" };
  write("title", title);
  write("#name", title);
  writeMoney("#price", "");
  write("#phase", advice);
  write("#countdown", "");
  find(".clock", HTMLElement).classList.remove("counted");
  write("#about", "");
  show("#stock", false);
}
