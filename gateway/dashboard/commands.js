// What an operator changes: create, restock, pause and resume.
import { call, newIdempotencyKey, salePath } from "./api.js";
import { act, byId } from "./dom.js";
import { showTerms } from "./sale.js";
import { saleLink } from "./sales.js";

function onDialogSubmit(id, submit) {
  const dialog = byId(id);
  const form = dialog.querySelector("form");
  const error = form.querySelector(".error");
  for (const opener of document.querySelectorAll(`[data-opens="${id}"]`)) {
    opener.addEventListener("click", () => {
      error.textContent = "";
      dialog.showModal();
    });
  }
  form.querySelector("[data-closes]").addEventListener("click", () => dialog.close());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form.querySelector("[type=submit]"), error, async () => {
      await submit(filled(form));
      form.reset();
      dialog.close();
    });
  });
}

// The fields that have a value, as the API takes them. The node supplies the defaults.
function filled(form) {
  const inputs = [...form.querySelectorAll("input")].filter((input) => input.value !== "");
  return Object.fromEntries(inputs.map(({ name, type, value }) => {
    if (type === "number") return [name, Number(value)];
    return [name, type === "datetime-local" ? new Date(value).toISOString() : value];
  }));
}

export function offerCommands(selected, changed) {
  onDialogSubmit("create", async ({ sale, ...terms }) => {
    await call("PUT", salePath(sale), { body: terms });
    location.hash = saleLink(sale);
    changed();
  });

  // Until a restock is known to have happened, sending it again uses the same key, so it cannot count twice.
  let attempt = null;
  onDialogSubmit("restock", async ({ delta }) => {
    if (attempt?.sale !== selected() || attempt.delta !== delta) attempt = { sale: selected(), delta, key: newIdempotencyKey() };
    await call("POST", `${salePath(attempt.sale)}/adjustments`, { body: { delta }, idempotencyKey: attempt.key });
    attempt = null;
    changed();
  });

  const pause = byId("pause");
  pause.addEventListener("click", () => act(pause, byId("sale-error"), async () => {
    const sale = await call("PATCH", salePath(selected()), { body: { paused: pause.dataset.paused !== "true" } });
    if (sale.id === selected()) showTerms(sale);
    changed();
  }));
}
