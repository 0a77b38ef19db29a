// The selected sale's audit.
import { selectedSale } from "./address.js";
import { get, salePath } from "./api.js";
import { byId, element, onPress } from "./dom.js";
import { plural } from "./format.js";
import { timeOfDay } from "./times.js";
/** @import {Audit, Finding} from "./types.js" */

export const resetAudit = () => show(null, "Checks this sale and both views against the log.");

/**
 * @param {boolean | null} ok
 * @param {string} summary
 * @param {Finding[]} findings
 */
function show(ok, summary, findings = []) {
  byId("audit-result").dataset.ok = String(ok);
  byId("audit-result").textContent = summary;
  byId("findings").replaceChildren(...findings.map(({ check, subject, detail }) =>
    element("li", {}, element("strong", {}, `${check}: `), element("span", { className: "code" }, subject), ` ${detail}`)));
}

onPress(byId("audit"), byId("rebuild-error"), async () => {
  const sale = selectedSale();
  show(null, "Reading the log…");
  try {
    /** @type {Audit} */
    const { ok, findings, events, uncompared } = await get(`${salePath(sale)}/audit`, { timeoutSeconds: 600 });
    const verdict = ok ? "Passed" : plural(findings.length, "finding");
    const behind = uncompared ? `; a view is behind, and was not compared with the last ${plural(uncompared, "event")}` : "";
    if (sale === selectedSale()) show(ok, `${verdict} at ${timeOfDay(Date.now())}: ${plural(events, "event")}${behind}`, findings);
  } catch (error) {
    if (sale !== selectedSale()) return;
    resetAudit();
    throw error;
  }
});
