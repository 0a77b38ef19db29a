// On a phone, a table that scrolled inside the page would hide rows without a sign. So a long table is folded there,
// above a button that says how many rows are left.
import { element, find, setShown, setText } from "./dom.js";
import { count } from "./format.js";

/** The rule for .folded in tables.css has the same number. */
const foldedRows = 5;

/** @param {Element} table the box around a table */
function fold(table) {
  const body = find(table, "tbody", HTMLTableSectionElement);
  const { rows } = body;
  const button = element("button", { className: "unfold" });
  const update = () => {
    const folded = table.classList.contains("folded");
    setShown(button, rows.length > foldedRows);
    setText(button, folded ? `Show ${count(Math.max(0, rows.length - foldedRows))} more` : "Show fewer");
    button.ariaExpanded = String(!folded);
  };
  button.addEventListener("click", () => {
    const folded = table.classList.toggle("folded");
    update();
    if (folded) button.scrollIntoView({ block: "nearest" });
  });
  new MutationObserver(update).observe(body, { childList: true });
  table.classList.add("folded");
  table.after(button);
  update();
}

export function foldTables() {
  for (const table of document.querySelectorAll("#sale .scroll")) fold(table);
}
