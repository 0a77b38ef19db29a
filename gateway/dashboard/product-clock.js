// The gateway's time, which opens sales and ends holds whatever the device's clock says.

/** How far a Date header may trail: it is cut to the second, and may be cached for another or two. */
const slack = 4000;

/** @type {number | null} The gateway's time less performance.now(), which setting the device's clock does not move. */
let offset = null;

export function now() {
  return offset === null ? Date.now() : offset + performance.now();
}

/**
 * Takes a time that the gateway has reached. The latest of these is the nearest to the truth.
 * @param {number} time
 */
export function reached(time) {
  offset = Math.max(offset ?? -Infinity, time - performance.now());
}

/**
 * @param {Response} response
 * @param {number} sent performance.now() when its request left
 */
export function learnFrom(response, sent) {
  const time = Date.parse(response.headers.get("Date") ?? "") + 1000 * Number(response.headers.get("Age"));
  // An error may come from a proxy, with a clock of its own.
  if (!response.ok || Number.isNaN(time)) return;
  const setBack = offset !== null && time + slack < offset + sent;
  if (setBack) offset = null;
  reached(time);
}

/**
 * Between one and one and a half times as long, so that a crowd does not call in step.
 * @param {number} milliseconds
 */
export function spread(milliseconds) {
  return milliseconds * (1 + Math.random() / 2);
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, spread(milliseconds)));
}
