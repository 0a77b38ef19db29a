// Chooses what the dashboard shows, and keeps it fresh.
import { Problem, forgetKey, hasKey, keepKey, poll, root } from "./api.js";
import { offerCommands } from "./commands.js";
import { byId, setBadge, setText } from "./dom.js";
import { resetOrders } from "./orders.js";
import { readSale, resetSale, showSale } from "./sale.js";
import { listStock, markSelected, refreshListedStock, refreshSales, saleLink } from "./sales.js";
import { refreshProjections, resetAudit } from "./views.js";

const signIn = byId("sign-in");
let selected = "";
let admitted = false;
// What keeps each poll from its answer, if anything does.
const outages = new Map();

function showScreen(screen) {
  for (const id of ["sign-in", "empty", "workspace"]) byId(id).hidden = id !== screen;
  byId("new-sale").hidden = screen === "sign-in";
  byId("sign-out").hidden = !hasKey();
}

function showLink() {
  const problems = [...outages.values()];
  const silence = problems.find((problem) => problem.status === 0);
  const outage = silence ?? problems[0];
  const healthy = signIn.hidden ? "live" : "locked";
  setBadge(byId("link"), silence ? "unreachable" : outage ? "degraded" : healthy);
  setText(byId("outage"), outage ? `${outage.message.replace(/\.?$/, ".")} What you see may be out of date. Trying again…` : "");
  byId("outage").hidden = !outage;
  document.body.classList.toggle("stale", Boolean(silence));
}

function askForKey(reason) {
  signIn.querySelector(".error").textContent = hasKey() ? `That key was refused: ${reason}` : "";
  forgetKey();
  admitted = false;
  outages.clear();
  showScreen("sign-in");
  signIn.elements.key.focus();
}

function watch(seconds, task) {
  return poll(seconds, async () => {
    if (!signIn.hidden) return;
    try {
      await task();
      outages.delete(task);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (error.status === 401 || (error.status === 403 && hasKey())) askForKey(error.message);
      else outages.set(task, error);
    }
    if (admitted || outages.size || !signIn.hidden) showLink();
  });
}

const hurryList = watch(3, async () => {
  const sales = await refreshSales();
  if (!admitted) hurrySale();
  admitted = true;
  if (!selected && sales.length) location.replace(saleLink(sales[0].id));
  showScreen(selected || sales.length ? "workspace" : "empty");
  await refreshListedStock();
});

const hurrySale = watch(1, async () => {
  const id = selected;
  // A node whose views are down cannot list its sales, but may still show the one in the address.
  if (!id || !(admitted || outages.size)) return;
  try {
    const reading = await readSale(id);
    if (id !== selected) return;
    showScreen("workspace");
    showPane("sale");
    showSale(reading);
    listStock(reading.stock);
  } catch (error) {
    if (![404, 410, 422].includes(error.status)) throw error;
    if (id !== selected) return;
    showPane("no-sale");
    setText(byId("no-sale").querySelector("p"), error.message);
  }
  await refreshProjections();
});

function showPane(pane) {
  for (const id of ["sale", "no-sale"]) byId(id).hidden = id !== pane;
}

function select() {
  selected = new URLSearchParams(location.hash.slice(1)).get("sale") ?? "";
  showPane(null);
  markSelected(selected);
  resetSale();
  resetOrders(selected);
  resetAudit(selected);
  hurrySale();
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  const key = signIn.elements.key.value.trim();
  if (!/^[ -~]+$/.test(key)) {
    signIn.querySelector(".error").textContent = "A key has only printable ASCII characters.";
    return;
  }
  keepKey(key);
  location.reload();
});

byId("sign-out").addEventListener("click", () => {
  forgetKey();
  location.reload();
});

byId("first-commands").textContent = [
  root.href !== "http://127.0.0.1:8080/" && `export FLASHSALE_URL=${root.href.slice(0, -1)}`,
  hasKey() && "export FLASHSALE_KEY=your-admin-key",
  "flashsale sale create drop --stock 10000",
  "flashsale load --sale drop --buyers 20000 --rate 500",
].filter(Boolean).join("\n");

offerCommands(() => selected, () => {
  hurrySale();
  hurryList();
});
addEventListener("hashchange", select);
select();
