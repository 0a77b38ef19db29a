// A product page that calls the gateway directly: live stock, a countdown, and a purchase that is safe to retry.
const byId = (id) => document.getElementById(id);
const settings = byId("product").dataset;
const sale = settings.sale || new URLSearchParams(location.search).get("sale");
const gateway = settings.gateway.replace(/\/$/, "") || "..";
const saleURL = `${gateway}/v1/sales/${encodeURIComponent(sale)}`;

const phases = {
  scheduled: "Starts in",
  draw: "The draw is in",
  open: "On sale now",
  paused: "Paused for a moment",
  sold_out: "Sold out",
  ended: "This sale has ended",
};
const refusals = {
  sold_out: "Sorry, it has sold out. Units return if someone does not pay.",
  limit_reached: "You already have as many as one buyer may.",
  not_started: "The sale has not started yet.",
  paused: "The sale is paused. Try again in a moment.",
  ended: "The sale has ended.",
  unauthenticated: "Please sign in: this needs a valid buyer token.",
};

let stock = null;
let stream = null;
let buying = false;

// A browser has six connections to a host, so only a tab in view keeps its stream.
function watchStock() {
  stream?.close();
  if (document.hidden) return;
  const mine = (stream = new EventSource(`${saleURL}/stock/live`));
  mine.onmessage = (event) => {
    stock = JSON.parse(event.data);
    render();
  };
  mine.onerror = () => {
    mine.close();
    byId("left").textContent = stock ? "Reconnecting…" : `Cannot find the sale "${sale}". Trying again…`;
    setTimeout(() => mine === stream && watchStock(), 1000 + 3000 * Math.random());
  };
}

function render() {
  byId("gauge").value = stock.remaining / (stock.total || 1);
  byId("left").textContent = `${stock.remaining.toLocaleString()} of ${stock.total.toLocaleString()} left`;
  tick();
}

function tick() {
  if (!stock) return;
  const deadline = { scheduled: stock.starts_at, draw: stock.starts_at, open: stock.ends_at }[stock.state];
  byId("phase").textContent = stock.state === "open" && deadline ? "On sale now. Ends in" : (phases[stock.state] ?? "Not on sale");
  byId("countdown").textContent = deadline ? timeUntil(deadline) : "";
  // The gateway's clock opens the sale, not this device's. A purchase in doubt may always be asked about again.
  byId("buy").disabled = stock.state !== "open" && !sessionStorage.getItem(saleURL);
  byId("buy").ariaDisabled = String(buying);
}

function timeUntil(time) {
  const seconds = Math.max(0, Math.ceil((Date.parse(time) - Date.now()) / 1000));
  const days = Math.floor(seconds / 86400);
  return (days ? `${days}d ` : "") + new Date(1000 * seconds).toISOString().slice(11, 19);
}

// One purchase has one key, kept across retries and reloads until the answer is definite.
async function reserve() {
  const key = sessionStorage.getItem(saleURL) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(saleURL, key);
  const token = settings.token || byId("token").value.trim();
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key, ...(token && { Authorization: `Bearer ${token}` }) };
  const body = JSON.stringify(token ? {} : { user_id: byId("buyer").value });

  for (let attempt = 0; attempt < 6; attempt++) {
    let pauseSeconds = 0.25 * 2 ** attempt;
    try {
      const response = await fetch(`${saleURL}/reservations`, { method: "POST", headers, body, signal: AbortSignal.timeout(10_000) });
      if (response.status !== 429 && response.status < 500) {
        const answer = await response.json();
        // Other refusals, such as that of a lapsed token, say nothing about an earlier attempt.
        if (response.ok || response.status === 409) sessionStorage.removeItem(saleURL);
        return answer;
      }
      pauseSeconds = Math.max(pauseSeconds, Number(response.headers.get("Retry-After")) || 0);
    } catch {
      // No answer: the purchase may have been made, and only the same key can tell.
    }
    tell("", "It is busy. Still trying…");
    await new Promise((resolve) => setTimeout(resolve, 1000 * pauseSeconds * (1 + Math.random())));
  }
  return { detail: "We could not get an answer. Press the button again: you will not buy twice." };
}

function tell(className, textContent) {
  Object.assign(byId("outcome"), { className, textContent });
}

byId("purchase").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (buying) return;
  buying = true;
  tick();
  tell("", "Reserving…");
  const answer = await reserve().finally(() => (buying = false));
  if (answer.status === "held") {
    // A shop goes on to its checkout here, with answer.id. Its server confirms the reservation once it is paid.
    tell("won", `Reserved for ${answer.user_id}. Pay by ${new Date(answer.expires_at).toLocaleTimeString()} to keep it.`);
  } else if (answer.id) {
    tell("", `Your reservation is ${answer.status}.`);
  } else {
    tell("lost", refusals[answer.code] ?? answer.detail);
  }
});

byId("trial").hidden = Boolean(settings.token);
if (sale) {
  document.addEventListener("visibilitychange", watchStock);
  watchStock();
  setInterval(tick, 250);
} else {
  byId("phase").textContent = "Name a sale: add ?sale=ID to this page's address.";
}
