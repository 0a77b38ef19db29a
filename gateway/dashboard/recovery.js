// The card that says how to recover a backup, and the button that ends the recovery.
import { call, get } from "./api.js";
import { Dialog } from "./dialog.js";
import { byId, element, setShown } from "./dom.js";

let shown = "";

export const recovering = () => !byId("recovery").hidden;

export async function refreshRecovery() {
  /** @type {{recovering: boolean, recovery_steps: string[]}} */
  const log = await get("v1/log");
  setShown(byId("recovery"), log.recovering);
  // Steps that are left as they are stay selected while somebody copies them.
  if (shown === log.recovery_steps.join("\n")) return;
  shown = log.recovery_steps.join("\n");
  byId("recovery-steps").replaceChildren(...log.recovery_steps.map((step) => element("li", {}, step)));
}

byId("end-recovery").addEventListener("click", () => {
  new Dialog("recovered", "End the recovery?").show(async () => {
    await call("POST", "v1/log/recovered");
    return "The recovery has ended, and selling goes on.";
  });
});
