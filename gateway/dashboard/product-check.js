// Shows what a draw rests on, and recomputes in the browser what follows from its seed.
import { children, find, show, write } from "./product-dom.js";
import { rememberedCommitment } from "./product-entry.js";
import * as words from "./product-words.js";

/** @import {Draw, Reservation, Stock} from "./product-api.js" */
/** @import {Situation} from "./product-rules.js" */
/** @typedef {"committed" | "remembered" | "beacon" | "uncommitted" | "changed" | "mistimed" | "mismatch" | "insecure"} SeedCheck */

const quicknet = "https://api.drand.sh/52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971/public/";

/** @type {{subject: string, seed?: SeedCheck, hashes?: string[]}} What is being checked and, a moment later, the result. */
let checked = { subject: "" };

/** @param {string} hex */
const bytesOf = (hex) => (hex.match(/../g) ?? []).map((pair) => parseInt(pair, 16));
/** @param {string} text */
const utf8 = (text) => [...new TextEncoder().encode(text)];

/** @param {number[]} bytes */
async function sha256(bytes) {
  const digest = await crypto.subtle.digest("SHA-256", Uint8Array.from(bytes));
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * An entry has as many hashes as its weight, and its rank is the lowest.
 * @param {string} seed
 * @param {Reservation} entry
 */
function hashesOf(seed, { user_id, weight = 1 }) {
  const first = [...bytesOf(seed), ...utf8(user_id)];
  return Promise.all(Array.from({ length: weight }, (_, i) => sha256(i ? [...first, 0, i] : first)));
}

/**
 * A draw uses the first round that is due at least 10 s after the start, and there is one every 3 s.
 * @param {number} round
 * @param {Stock} stock
 */
function isRoundOf(round, { starts_at }) {
  const delay = 1000 * (1692803367 + 3 * (round - 1)) - Date.parse(starts_at ?? "");
  return delay >= 10_000 && delay <= 13_000;
}

/**
 * @param {Draw} draw
 * @param {Stock} stock
 * @param {string | null} seenBefore the commitment that this browser saw before the draw
 * @returns {Promise<SeedCheck>}
 */
async function checkSeed({ seed, commitment, beacon_round, beacon_signature }, stock, seenBefore) {
  if (seenBefore !== null && seenBefore !== (commitment ?? "")) return "changed";
  if (beacon_signature && !isRoundOf(beacon_round ?? 0, stock)) return "mistimed";
  if (beacon_signature) return (await sha256([...bytesOf(beacon_signature), ...utf8(stock.sale_id)])) === seed ? "beacon" : "mismatch";
  if (!commitment) return "uncommitted";
  if ((await sha256(bytesOf(seed ?? ""))) !== commitment) return "mismatch";
  return seenBefore ? "remembered" : "committed";
}

/**
 * @param {Draw} draw
 * @param {Stock} stock
 * @param {Reservation | undefined} entry
 */
async function check(draw, stock, entry) {
  const subject = `${draw.seed} ${stock.starts_at} ${entry?.id}`;
  if (subject === checked.subject) return;
  const result = (checked = /** @type {typeof checked} */ ({ subject }));
  if (!draw.seed) return;
  if (!isSecureContext) {
    result.seed = "insecure"; // Browsers give crypto.subtle only to secure pages.
    return;
  }
  result.seed = await checkSeed(draw, stock, entry ? rememberedCommitment(entry) : null);
  if (entry) result.hashes = await hashesOf(draw.seed, entry);
}

/**
 * @param {string} name
 * @param {string | null | undefined} value
 */
function writeFact(name, value) {
  show(`#${name}`, Boolean(value));
  write(`#${name} dd`, value ?? "");
}

/** @param {Situation | null} situation */
export function drawCheck(situation) {
  const draw = situation?.draw;
  show("#check", Boolean(draw));
  if (!situation || !draw) return;
  const entry = situation.reservations.find(({ id }) => situation.results.has(id));
  check(draw, situation.stock, entry);
  const { seed, hashes = [] } = checked;
  write("#method", words.ofMethod(draw));
  writeFact("commitment", draw.commitment);
  writeFact("signature", draw.beacon_signature);
  writeFact("seed", draw.seed);
  show("#round", Boolean(draw.beacon_round));
  write("#round a", String(draw.beacon_round ?? "")).setAttribute("href", quicknet + Number(draw.beacon_round));

  const failed = seed === "changed" || seed === "mistimed" || seed === "mismatch";
  write("#seed-check", seed ? words.ofSeedCheck(seed) : "").classList.toggle("failed", failed);
  if (failed) find("#check", HTMLDetailsElement).open = true;

  const sorted = hashes.toSorted();
  write("#rank-note", entry ? words.ofRank(entry, sorted[0]) : "");
  children("#hashes", "#hash", sorted).forEach((item, index) => write("code", sorted[index], item));
}
