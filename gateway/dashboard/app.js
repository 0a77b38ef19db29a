// Chooses what the dashboard shows, and keeps it fresh.
import { saleLink, selectedSale } from "./address.js";
import { Problem, hasKey, refusedWith, root } from "./api.js";
import { resetAudit } from "./audit.js";
import { offerCommands, settleDoubt } from "./commands.js";
import { refreshDemand, resetDemand } from "./demand.js";
import { closeDialogs, commands } from "./dialog.js";
import { byId, clearOutageErrors, setShown, setText } from "./dom.js";
import { explain } from "./explain.js";
import { foldTables } from "./folds.js";
import { refreshHealth, showHealth } from "./health.js";
import { refreshChanges, resetChanges } from "./history.js";
import { idsOnPage, offerItemPages } from "./items.js";
import { loadCurrencies } from "./money.js";
import { refreshOrders, resetOrders } from "./orders.js";
import { poll } from "./poll.js";
import { refreshRecovery } from "./recovery.js";
import { readSale, resetSale, showSale, shownSale } from "./sale.js";
import { listStock, offerSaleSearch, refreshListedStock, refreshSales, showSales } from "./sales.js";
import { actsAs, admit, admitted, askForKey } from "./session.js";
import { refreshToReturn, resetToReturn } from "./to-return.js";
import { refreshProjections } from "./views.js";
import { refreshWebhooks } from "./webhooks.js";

/** @typedef {() => Promise<void>} Task */

/** What keeps each task from its answer, if anything does. @type {Map<Task, Problem>} */
const outages = new Map();
// Counts commands and changes of sale. A reading that began before one of them is dropped.
let changes = 0;

const locked = () => !byId("sign-in").hidden;
const saleIsShown = () => !byId("sale").hidden;

/** @param {"sign-in" | "empty" | "workspace"} screen */
function showScreen(screen) {
  for (const id of ["sign-in", "empty", "workspace"]) setShown(byId(id), id === screen);
}

/** @param {"sale" | "no-sale" | null} pane */
function showPane(pane) {
  for (const id of ["sale", "no-sale"]) setShown(byId(id), id === pane);
}

/** @param {Task} task */
async function attempt(task) {
  if (locked()) return;
  try {
    await task();
    outages.delete(task);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    outages.set(task, error);
    if (error.status === 401) {
      closeDialogs("all");
      showScreen("sign-in");
      setShown(byId("recovery"), false);
      askForKey(error);
    }
  }
  showHealth(locked() ? [] : [...outages.values()], locked());
}

// The node's health comes first, so that the badge never says "Live" unchecked.
async function enter() {
  await refreshHealth();
  await loadCurrencies();
  await admit();
}

async function refreshSale() {
  const [id, began] = [selectedSale(), changes];
  if (!id) return;
  try {
    const reading = await readSale(id);
    if (began !== changes) return;
    if (!saleIsShown()) hurryLists();
    showScreen("workspace");
    showPane("sale");
    showSale(reading);
    clearOutageErrors();
    settleDoubt(reading);
    listStock(reading.stock);
  } catch (error) {
    if (!refusedWith(error, 404, 410, 422)) throw error;
    if (began !== changes) return;
    closeDialogs("of the sale");
    showPane("no-sale");
    setText(byId("no-sale-reason"), error.status === 410 ? explain(error) : `No sale has the id “${id}”.`);
  }
}

const refreshSaleDemand = () => refreshDemand(idsOnPage());
const refreshSaleChanges = () => refreshChanges(shownSale());

async function refreshList() {
  const { newest, none } = await refreshSales();
  if (!selectedSale() && newest) location.replace(saleLink(newest));
  if (!locked()) showScreen(none && !selectedSale() ? "empty" : "workspace");
}

// The figures have a loop of their own, so that they go on while the views' database keeps the lists waiting.
const hurryFigures = poll(1, async () => {
  if (!admitted()) {
    await attempt(enter);
    hurryLists();
  }
  if (!admitted()) return;
  await attempt(refreshSale);
  await attempt(refreshHealth);
});

const hurryLists = poll(2, async () => {
  if (!admitted()) return;
  await attempt(refreshRecovery);
  await attempt(refreshList);
  await attempt(refreshToReturn);
  const ofSale = [refreshOrders, refreshSaleDemand, ...(actsAs("analyst") ? [refreshProjections, refreshWebhooks, refreshSaleChanges] : [])];
  for (const task of ofSale) {
    if (saleIsShown()) await attempt(task);
    else outages.delete(task);
  }
  await attempt(refreshListedStock);
});

function refresh() {
  changes++;
  hurryFigures();
  hurryLists();
}

function select() {
  closeDialogs("of the sale");
  showPane(null);
  showSales();
  resetSale();
  resetDemand();
  resetOrders();
  resetChanges();
  resetToReturn();
  resetAudit();
  refresh();
}

byId("first-commands").textContent = [
  root.href !== "http://127.0.0.1:8080/" && `export FLASHSALE_URL=${root.href.slice(0, -1)}`,
  hasKey() && "export FLASHSALE_KEY=your-admin-key",
  "flashsale sale create drop --stock 10000",
  "flashsale load --sale drop --buyers 20000 --rate 500",
].filter(Boolean).join("\n");

// Links would change the address, which names the sale.
for (const button of byId("shortcuts").querySelectorAll("button")) button.addEventListener("click", () => byId(button.dataset.target ?? "").focus());

foldTables();
offerCommands();
offerSaleSearch(hurryLists);
offerItemPages(hurryFigures);
commands.addEventListener("changed", refresh);
addEventListener("hashchange", select);
select();
