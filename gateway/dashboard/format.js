// Numbers and codes as people read them. A no-break space keeps a number with its unit of time.
/** @import {Counts} from "./types.js" */

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number */
export const count = (number) => whole.format(number);
/** @param {number} number */
export const compact = (number) => short.format(number);
/** @param {string} code */
export const words = (code) => code === "line_full" ? "Waiting list full" : code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
/** @param {Counts} counts */
export const sum = (counts) => Object.values(counts).reduce((total, number) => total + number, 0);
/** @param {{id: string, name: string}} named a sale or an item */
export const nameOf = ({ id, name }) => name || id;

/**
 * @param {number} number
 * @param {string} noun
 */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * Rounds down, so that 100% means all.
 * @param {number} part
 * @param {number} total
 */
export const percent = (part, total) => `${total ? Math.floor((100 * part) / total) : 0}%`;

/** @param {number} seconds a whole number, which is given exactly */
export function duration(seconds) {
  if (seconds % 3600 === 0) return `${count(seconds / 3600)}\u00a0h`;
  return seconds % 60 === 0 ? `${count(seconds / 60)}\u00a0min` : `${count(seconds)}\u00a0s`;
}

/** @param {number} seconds since something happened, which are rounded down */
export function age(seconds) {
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours >= 48) return plural(Math.floor(hours / 24), "day");
  if (hours >= 1) return `${hours}\u00a0h ${minutes % 60}\u00a0min`;
  return minutes >= 1 ? `${minutes}\u00a0min` : "under a minute";
}

/** @param {number} seconds */
export function lag(seconds) {
  if (!seconds) return "up to date";
  if (seconds < 1) return `${count(Math.ceil(1000 * seconds))}\u00a0ms behind`;
  return seconds < 120 ? `${seconds.toFixed(1)}\u00a0s behind` : `${count(seconds / 60)}\u00a0min behind`;
}
