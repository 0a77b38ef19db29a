// Calls to the node. The key lives in this tab's session and travels only in a header.

export const root = new URL("..", import.meta.url);
const keyName = "flashsale.key";

export const hasKey = () => sessionStorage.getItem(keyName) !== null;
export const keepKey = (key) => sessionStorage.setItem(keyName, key);
export const forgetKey = () => sessionStorage.removeItem(keyName);
export const salePath = (sale) => `v1/sales/${encodeURIComponent(sale)}`;

// A refusal, or with status 0 no answer at all.
export class Problem extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  // Whether the node is away or unwell, as opposed to saying no.
  get outage() {
    return this.status === 0 || this.status >= 500;
  }
}

export async function call(method, path, { body, idempotencyKey, timeoutSeconds = 8 } = {}) {
  const headers = {};
  if (hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(keyName)}`;
  if (body) headers["Content-Type"] = "application/json";
  if (idempotencyKey) headers["Idempotency-Key"] = idempotencyKey;
  let response, text;
  try {
    const signal = AbortSignal.timeout(1000 * timeoutSeconds);
    response = await fetch(new URL(path, root), { method, headers, signal, cache: "no-store", body: JSON.stringify(body) });
    text = await response.text();
  } catch {
    throw new Problem(0, `The node at ${root.host} does not answer.`);
  }
  const answer = response.headers.get("Content-Type")?.includes("json") && text ? JSON.parse(text) : null;
  if (!response.ok) throw new Problem(response.status, answer?.detail ?? `The server answered ${response.status}.`);
  return answer;
}

export const get = (path, options) => call("GET", path, options);

// crypto.randomUUID is missing from pages served over plain HTTP.
export const newIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// Repeats a task while the tab is in view, and returns a function that brings its next turn forward.
// Turns never overlap and nothing streams, so any number of tabs share the browser's six connections.
export function poll(seconds, task) {
  let wake = () => {};
  let due = false;
  const hurry = () => {
    due = true;
    wake();
  };
  document.addEventListener("visibilitychange", hurry);
  queueMicrotask(async () => {
    for (;;) {
      due = false;
      if (!document.hidden) await task().catch(reportError);
      if (due) continue;
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, 1000 * seconds);
      });
    }
  });
  return hurry;
}
