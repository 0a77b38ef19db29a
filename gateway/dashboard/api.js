// Calls to the node. The key lives in this tab's session and travels only in a header.
/** @import {Check} from "./types.js" */

export const root = new URL("..", import.meta.url);
const keyName = "flashsale.key";

export const hasKey = () => sessionStorage.getItem(keyName) !== null;
/** @param {string} key */
export const keepKey = (key) => sessionStorage.setItem(keyName, key);
export const forgetKey = () => sessionStorage.removeItem(keyName);
/** @param {string} sale */
export const salePath = (sale) => `v1/sales/${encodeURIComponent(sale)}`;

/** A refusal, or with status 0 no answer at all. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string, checks?: Check[]} | null} body
   * @param {boolean} write whether the request was to change something
   */
  constructor(status, body, write) {
    super(body?.detail ?? `The server answered ${status}.`);
    this.status = status;
    this.code = body?.code ?? "";
    this.checks = body?.checks;
    /** The change may have been made all the same. */
    this.inDoubt = write && (status === 0 || status >= 500) && this.code !== "busy";
  }
}

/**
 * @param {unknown} error
 * @param {...number} statuses
 * @returns {error is Problem}
 */
export const refusedWith = (error, ...statuses) => error instanceof Problem && statuses.includes(error.status);

/**
 * JSON.parse rounds a whole number beyond 2^53, so this makes it a string first. Strings are matched only to be left alone.
 * @param {string} json
 */
const quoteLargeNumbers = (json) => json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) => (/^\d{16,}$/.test(token) ? `"${token}"` : token));

/**
 * The event feed is JSON Lines, and becomes an array.
 * @param {string} contentType
 * @param {string} text
 */
function parse(contentType, text) {
  if (contentType.includes("ndjson")) return JSON.parse(`[${text.split("\n").filter(Boolean).join()}]`);
  return contentType.includes("json") ? JSON.parse(text) : null;
}

/** @typedef {{body?: object, csv?: ArrayBuffer, idempotencyKey?: string, timeoutSeconds?: number, largeSums?: boolean}} Options */

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<{status: number, headers: Headers, answer: T}>}
 */
export async function call(method, path, { body, csv, idempotencyKey, timeoutSeconds = 8, largeSums = false } = {}) {
  const write = method !== "GET" && !csv; // A file is only read.
  const headers = new Headers();
  if (hasKey()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(keyName)}`);
  if (body || csv) headers.set("Content-Type", csv ? "text/csv" : "application/json");
  if (idempotencyKey) headers.set("Idempotency-Key", idempotencyKey);
  let response, answer;
  try {
    const signal = AbortSignal.timeout(1000 * timeoutSeconds);
    response = await fetch(new URL(path, root), { method, headers, signal, cache: "no-store", body: body ? JSON.stringify(body) : csv ?? null });
    const text = await response.text();
    answer = parse(response.headers.get("Content-Type") ?? "", largeSums ? quoteLargeNumbers(text) : text);
  } catch {
    throw new Problem(0, { detail: `The node at ${root.host} does not answer.` }, write);
  }
  if (!response.ok) throw new Problem(response.status, answer, write);
  return { status: response.status, headers: response.headers, answer };
}

/**
 * @template T
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function get(path, options) {
  return /** @type {T} */ ((await call("GET", path, options)).answer);
}
