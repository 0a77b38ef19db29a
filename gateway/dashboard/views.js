// The views' lag and rebuilds.
import { call, get } from "./api.js";
import { byId, element, keyedList, onPress, setBadge, setText } from "./dom.js";
import { explain } from "./explain.js";
import { lag, percent, plural, words } from "./format.js";
/** @import {Projection} from "./types.js" */

let readings = 0;

/** @param {Projection} projection */
function describe({ lag_seconds: seconds, rebuild, error }) {
  if (rebuild) return `${percent(rebuild.fraction, 1)} rebuilt, ${plural(rebuild.events, "event")}${error ? `: ${error}` : ""}`;
  return error || lag(seconds);
}

const showRows = keyedList(byId("projections"), (/** @type {Projection} */ { name }) => name, ({ name }) => {
  const [state, detail] = [element("span", { className: "badge" }), element("span", { className: "note" })];
  const progress = element("progress", { ariaLabel: `Rebuild of ${name}` });
  const button = element("button", { id: `rebuild-${name}`, ariaLabel: `Rebuild ${name}` }, "Rebuild");
  button.dataset.needs = "admin";
  // A small rebuild can end between two polls, and would then leave no sign.
  let asked = false;
  onPress(button, byId("rebuild-error"), async () => {
    await call("POST", `v1/projections/${encodeURIComponent(name)}/rebuild`);
    asked = true;
    await refreshProjections();
  });
  return {
    node: element("li", { className: "row" }, element("strong", {}, words(name)), element("span", {}, state, detail), button, progress),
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
  const reading = ++readings;
  try {
    /** @type {{projections: Projection[]}} */
    const { projections } = await get("v1/projections");
    // An overtaken reading could show a rebuild that has just begun as done.
    if (reading !== readings) return;
    showRows(projections);
    setText(byId("projections-note"), "");
  } catch (error) {
    showRows([]);
    setText(byId("projections-note"), explain(error));
  }
}
