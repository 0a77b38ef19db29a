// The badge and the banner that say whether the node is well, and whether the page is fresh.
import { Problem, get } from "./api.js";
import { byId, setBadge, setText } from "./dom.js";
import { explain } from "./explain.js";
import { words } from "./format.js";
import { recovering } from "./recovery.js";
/** @import {Check} from "./types.js" */

/** @type {Record<string, string>} */
const meanings = {
  log: "The event log does not answer",
  log_writes: "The event log takes no writes, so nothing can be sold or changed",
  stock_view: "The stock figures are behind the log",
  views_lease: "The views' database refuses this node's writes",
  views_database: "The views' database is unavailable, so orders may be missing here",
  peers: "The node cannot reach the rest of the cluster",
  cluster: "The node has lost its place in the cluster",
  webhooks: "A webhook is not getting its events",
  beacon: "A draw is waiting for its round of the beacon",
  draws: "A draw is overdue",
  draining: "It is shutting down",
  kafka_events: "Events are not reaching Kafka",
  kafka_payments: "Payments are not being read from Kafka",
};

/** @type {Check[]} */
let failing = [];

export async function refreshHealth() {
  /** @type {{checks: Check[]}} */
  const { checks } = await get("readyz").catch((/** @type {unknown} */ error) => {
    if (error instanceof Problem && error.checks) return { checks: error.checks };
    throw error;
  });
  failing = checks.filter(({ ok }) => !ok).sort((a, b) => Number(b.vital) - Number(a.vital));
}

/** @param {Check} check */
function describe({ name, error }) {
  // The webhooks' own card gives their causes.
  const cause = error && name !== "webhooks" ? ` (${error})` : "";
  return `${meanings[name] ?? `The check “${words(name)}” fails`}${cause}.`;
}

/**
 * @param {Problem[]} problems what keeps parts of the page from being refreshed
 * @param {boolean} locked whether the page is asking for a key
 */
export function showHealth(problems, locked) {
  const silence = problems.find(({ status }) => status === 0);
  const problem = silence ?? problems[0];
  const checks = silence || locked ? [] : failing;
  const notReady = checks.some(({ vital }) => vital);
  const warnings = checks.map(describe);
  if (notReady) warnings.unshift("This node is not ready.");
  else if (warnings.length && !recovering()) warnings.push("This does not stop sales.");
  if (problem && !warnings.length) warnings.push(explain(problem));
  if (problem) warnings.push("What you see may be out of date. Trying again…");

  let state = locked ? "locked" : "live";
  if (recovering()) state = "recovering";
  if (warnings.length) state = notReady ? "not_ready" : "degraded";
  if (silence) state = "unreachable";
  setBadge(byId("link"), state);
  byId("outage").dataset.state = state;
  setText(byId("outage"), warnings.join(" "));
  document.body.classList.toggle("stale", Boolean(silence));
}
