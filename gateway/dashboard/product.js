// A product page that calls the gateway directly. This script joins what the gateway says to what the page draws.
import { drawCards } from "./product-cards.js";
import { drawCheck } from "./product-check.js";
import { now, spread } from "./product-clock.js";
import { find, ignoreRepeats, keepingFocus, write } from "./product-dom.js";
import { followDraw, resultsOf } from "./product-entry.js";
import { choose, chosen, drawForm, focusForm, listenToForm, resetQuantity } from "./product-form.js";
import { drawAbsence, drawHeading } from "./product-heading.js";
import { forget, mine, refreshWithin, watchReservations } from "./product-reservations.js";
import { allowance, bearsOut, isOpen, phaseOf } from "./product-rules.js";
import { sale, trial } from "./product-settings.js";
import { lockTrial, offerTrial, shopper } from "./product-shopper.js";
import * as steps from "./product-steps.js";
import { live, watchStock } from "./product-stock.js";
import * as words from "./product-words.js";

/** @import {Problem, Reservation} from "./product-api.js" */
/** @import {Actions} from "./product-cards.js" */
/** @import {Situation} from "./product-rules.js" */

/** How long a refusal outlasts a stock that disagrees, which may only be behind. */
const stockLag = 4000;

/** What the button says during a step, and otherwise empty. */
let progress = "";
/** The id of the hold that the form is changing. */
let changingID = "";
/** @type {{problem: Problem, statuses: string, trustedUntil: number} | null} */
let refusal = null;
let lastPhase = "";

const statuses = () => mine.reservations.map(({ id, status }) => `${id} ${status}`).join();

/** @type {Actions} */
const actions = {
  change(hold) {
    changingID = hold.id;
    choose(hold);
    startOver();
    focusForm();
  },
  cancel: (reservation) => take(steps.cancel(reservation)),
};

/** @param {steps.Step} step */
async function take(step) {
  if (progress) return;
  const before = statuses();
  progress = words.working;
  startOver();
  const problem = await step(() => (progress = words.retrying));
  progress = "";
  if (problem) refusal = { problem, statuses: before, trustedUntil: performance.now() + stockLag };
  else stopChanging();
  draw();
  if (refusal) revealProblem();
}

function stopChanging() {
  changingID = "";
  resetQuantity();
}

/** Below many items, it can be off a phone's screen. */
function revealProblem() {
  const problem = find("#problem", HTMLElement);
  if (problem.textContent) problem.scrollIntoView({ block: "nearest" });
}

function startOver() {
  refusal = null;
  draw();
}

/** @returns {Situation | null} */
function situationNow() {
  const { stock } = live;
  if (!stock || absence() === "gone") return null;
  const early = shopper()?.early ?? false;
  const time = now();
  const unread = !mine.known && mine.problem?.code === "no_answer";
  const saleDraw = followDraw(stock, time);
  return { stock, reservations: mine.reservations, phase: phaseOf(stock, time, early), now: time, early, unread, draw: saleDraw, results: resultsOf(stock, saleDraw) };
}

/** A sign-in that the gateway has refused counts as none. */
function signedIn() {
  const refused = ["unauthenticated", "forbidden"].includes(mine.problem?.code ?? "") || refusal?.problem.code === "unauthenticated";
  return shopper() !== null && !refused;
}

function absence() {
  return mine.problem?.code === "gone" ? "gone" : live.problem?.code;
}

/**
 * A refusal goes once it is no longer true, or the reservations have news that says more.
 * @param {Situation} situation
 * @param {Reservation | undefined} changing
 */
function reviewRefusal(situation, changing) {
  if (!refusal) return;
  const borneOut = bearsOut(refusal.problem.code, situation, chosen(), changing);
  if (borneOut) refusal.trustedUntil = 0;
  if (refusal.statuses !== statuses() || (borneOut === false && performance.now() > refusal.trustedUntil)) refusal = null;
}

/**
 * @param {Situation | null} situation
 * @param {Reservation | undefined} changing
 */
function problemInWords(situation, changing) {
  const problem = refusal?.problem ?? (mine.problem?.code === "not_found" ? null : mine.problem);
  if (!situation) return "";
  if (progress === words.retrying && find("#purchase", HTMLElement).hidden) return progress;
  const allowed = allowance(situation, chosen().item, changing);
  if (!refusal && !find("#purchase", HTMLElement).hidden && allowed > 0 && chosen().quantity > allowed) return words.ofExcess(allowed);
  // A read that fails is tried again, and matters only to someone who has, or may have, something at stake.
  if (!refusal && problem?.code === "no_answer") return situation.unread || mine.reservations.some(isOpen) ? words.reconnecting : "";
  if (!problem) return "";
  const sentence = words.ofProblem(problem, Boolean(shopper()?.token));
  return trial && ["invalid_request", "forbidden"].includes(problem.code) ? `${sentence} (${problem.detail})` : sentence;
}

function draw() {
  const situation = situationNow();
  const changing = situation?.reservations.find(({ id, status }) => id === changingID && status === "held");
  if (situation) {
    reviewRefusal(situation, changing);
    // The draw and the end decide entries, and a sale that was not found may just have been created.
    if (situation.phase !== lastPhase && (mine.reservations.some(isOpen) || mine.problem?.code === "not_found")) refreshWithin(spread(2000));
    lastPhase = situation.phase;
  }
  lockTrial(progress !== "");
  keepingFocus(() => {
    if (situation) drawHeading(situation, !live.problem);
    else drawAbsence(absence());
    drawCards(situation, !progress && !changing, actions);
    drawForm(situation, changing, progress || (signedIn() ? "" : words.signIn));
    write("#problem", problemInWords(situation, changing));
    drawCheck(situation);
  }, () => find(situation?.reservations.length ? "#outcome" : "#name", HTMLElement));
}

if (sale) {
  ignoreRepeats(".stepper button, .item");
  offerTrial(() => {
    forget();
    startOver();
  });
  listenToForm({
    submit: (offer, units) => take(offer === "change" ? steps.change(changingID, units) : steps.reserve(units, offer !== "reserve")),
    edit: startOver,
    keep() {
      stopChanging();
      startOver();
    },
  });
  let cutOff = false;
  watchStock(() => {
    if (cutOff && !live.problem && mine.problem?.code === "no_answer") refreshWithin(0);
    cutOff = live.problem !== null;
    draw();
  });
  watchReservations(draw);
  setInterval(() => document.hidden || draw(), 250);
} else {
  drawAbsence("unnamed");
}
