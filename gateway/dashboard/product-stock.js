// Follows the stock: by its live stream, and by polling while there is none.
import { openLiveStock, readStock } from "./product-api.js";
import { pause } from "./product-clock.js";

/** @import {Problem, Stock} from "./product-api.js" */

const pollInterval = 2000;
const pollsBetweenStreams = 10;
/** A stream sends the stock at once, and then something at least every 10 seconds. */
const patience = { first: 3000, later: 12_000 };
/** A browser has six connections to a host, so only one of the shop's tabs keeps a stream: the last to open one. */
const otherTabs = new BroadcastChannel("flashsale-stream");

/** @type {{stock: Stock | null, problem: Problem | null}} The last stock that was read, and why the last read failed. */
export const live = { stock: null, problem: null };

/** @param {() => void} onChange */
export function watchStock(onChange) {
  let watching = new AbortController();
  const restart = () => {
    watching.abort();
    watching = new AbortController();
    if (!document.hidden) follow(watching.signal, onChange);
  };
  document.addEventListener("visibilitychange", restart);
  restart();
}

/**
 * @param {AbortSignal} stopped
 * @param {() => void} onChange
 */
async function follow(stopped, onChange) {
  let pollsUntilStream = 0;
  let failures = 0;
  while (!stopped.aborted) {
    const { value, problem } = await readStock();
    if (stopped.aborted) return;
    live.stock = value ?? live.stock;
    live.problem = problem ?? null;
    onChange();
    if (problem?.code === "gone") return;
    // A page that has never reached the node shows nothing, not even a hold that is running out, so it does not back off.
    failures = problem && (live.stock || problem.code !== "no_answer") ? failures + 1 : 0;
    if (value && pollsUntilStream-- === 0) {
      await stream(stopped, onChange);
      pollsUntilStream = pollsBetweenStreams;
      await pause(pollInterval / 2);
    } else {
      await pause(Math.max(problem?.retryAfter ?? 0, pollInterval * Math.min(Math.max(failures, 1), 5)));
    }
  }
}

/**
 * Reads the stream until it ends, fails, stalls or gives way. EventSource hides heartbeats, so it could not tell a stall from a quiet sale.
 * @param {AbortSignal} stopped
 * @param {() => void} onChange
 */
async function stream(stopped, onChange) {
  const reading = new AbortController();
  const close = () => reading.abort();
  stopped.addEventListener("abort", close);
  otherTabs.onmessage = close;
  otherTabs.postMessage("opening");
  let stall = setTimeout(close, patience.first);
  try {
    const response = await openLiveStock(reading.signal);
    if (!response.ok || !response.body) return;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(stall);
      stall = setTimeout(close, patience.later);
      const lines = (unfinished + chunk.value).split("\n");
      unfinished = lines.pop() ?? "";
      const latest = lines.findLast((line) => line.startsWith("data:"));
      if (!latest) continue;
      live.stock = JSON.parse(latest.slice("data:".length));
      onChange();
    }
  } catch {
    // The poll that follows finds out what is wrong.
  } finally {
    clearTimeout(stall);
    stopped.removeEventListener("abort", close);
    close();
  }
}
