// Says what came of a command whose dialog has closed.
import { byId, setShown } from "./dom.js";

const successSeconds = 8;
let timer = 0;

/**
 * A failure stays until it is dismissed.
 * @param {string} text
 * @param {"done" | "failed"} outcome
 */
export function notify(text, outcome) {
  clearTimeout(timer);
  byId("notice-text").textContent = text;
  byId("notice").dataset.outcome = text ? outcome : "";
  setShown(byId("dismiss"), text !== "");
  if (text && outcome === "done") timer = window.setTimeout(() => notify("", "done"), 1000 * successSeconds);
}

byId("dismiss").addEventListener("click", () => notify("", "done"));
