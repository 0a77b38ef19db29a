// The projections' lag and rebuilds, and the selected sale's audit.
import { call, get, salePath } from "./api.js";
import { act, byId, count, element, keyedList, percent, plural, setBadge, setText, timeOfDay } from "./dom.js";

let sale = "";
let forbidden = false;
let readings = 0;

function describe({ lag_seconds: lag, rebuild, error }) {
  if (rebuild) return `${percent(rebuild.fraction, 1)} rebuilt, ${plural(rebuild.events, "event")}${error ? `: ${error}` : ""}`;
  if (error) return error;
  if (!lag) return "up to date";
  return lag < 1 ? `${count(Math.ceil(1000 * lag))} ms behind` : `${lag.toFixed(1)} s behind`;
}

const showRows = keyedList(byId("projections"), ({ name }) => {
  const [state, detail] = [element("span", { className: "badge" }), element("span", { className: "note" })];
  const progress = element("progress", { ariaLabel: `Rebuild of ${name}` });
  const button = element("button", { id: `rebuild-${name}`, ariaLabel: `Rebuild ${name}` }, "Rebuild");
  // A small rebuild can end between two polls, and would then leave no sign.
  let asked = false;
  button.addEventListener("click", () => act(button, byId("rebuild-error"), async () => {
    await call("POST", `v1/projections/${encodeURIComponent(name)}/rebuild`);
    asked = true;
    await refreshProjections();
  }));
  return {
    node: element("li", { className: "row" }, element("strong", {}, name), element("span", {}, state, detail), button, progress),
    update(projection) {
      const { rebuild, error } = projection;
      setBadge(state, projection.state);
      setText(detail, describe(projection) + (asked && !rebuild && !error ? " · rebuilt" : ""));
      progress.hidden = !rebuild;
      progress.value = rebuild?.fraction ?? 0;
    },
  };
});

export async function refreshProjections() {
  if (forbidden) return;
  const reading = ++readings;
  try {
    const { projections } = await get("v1/projections");
    // An overtaken reading could show a rebuild that has just begun as done.
    if (reading !== readings) return;
    showRows(projections, ({ name }) => name);
    setText(byId("projections-note"), "");
  } catch (error) {
    forbidden = error.status === 403;
    showRows([]);
    setText(byId("projections-note"), error.message);
  }
}

export function resetAudit(id) {
  sale = id;
  showAudit("", "Checks this sale and both views against the log.");
}

function showAudit(ok, summary, findings = []) {
  byId("audit-result").dataset.ok = ok;
  byId("audit-result").textContent = summary;
  byId("findings").replaceChildren(...findings.map(({ check, subject, detail }) =>
    element("li", {}, element("strong", {}, `${check}: `), element("span", { className: "code" }, subject), ` ${detail}`)));
}

async function audit() {
  const audited = sale;
  showAudit("", "Reading the log…");
  try {
    const { ok, findings, events, uncompared } = await get(`${salePath(audited)}/audit`, { timeoutSeconds: 600 });
    const verdict = ok ? "Passed" : plural(findings.length, "finding");
    const behind = uncompared ? `; a view is behind, and was not compared with the last ${plural(uncompared, "event")}` : "";
    if (audited === sale) showAudit(ok, `${verdict} at ${timeOfDay(Date.now())}: ${plural(events, "event")}${behind}`, findings);
  } catch (error) {
    if (audited === sale) showAudit(false, error.message);
  }
}

byId("audit").addEventListener("click", () => act(byId("audit"), byId("rebuild-error"), audit));
