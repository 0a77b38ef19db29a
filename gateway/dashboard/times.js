// Times are shown and entered in the browser's zone, which is always named.

const withDate = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const withoutTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const withoutDate = new Intl.DateTimeFormat(undefined, { timeStyle: "long" });

export const zone = withDate.resolvedOptions().timeZone;

/** @param {string | number} time */
export const moment = (time) => withDate.format(new Date(time));
/** @param {string | number} time */
export const day = (time) => withoutTime.format(new Date(time));
/** @param {string | number} time */
export const timeOfDay = (time) => withoutDate.format(new Date(time));
/** @param {Date} time */
export const inUTC = (time) => `${time.toISOString().slice(0, 19).replace("T", " ").replace(/:00$/, "")} UTC`;

/**
 * @param {string | Date} time
 * @returns {string} the value of a datetime-local field, with seconds only if there are any
 */
export function toField(time) {
  const date = new Date(time);
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19).replace(/:00$/, "");
}

/**
 * @param {string} value of a datetime-local field
 * @returns {Date | null} null if the zone has no such time, as in the hour that the clocks skip
 */
export function fromField(value) {
  const date = new Date(value);
  return !Number.isNaN(date.getTime()) && toField(date).slice(0, 16) === value.slice(0, 16) ? date : null;
}
