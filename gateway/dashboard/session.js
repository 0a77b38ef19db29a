// Who is at the dashboard: their key, and what it may do.
import { Problem, forgetKey, get, hasKey, keepKey } from "./api.js";
import { byId, field, find } from "./dom.js";

/** @typedef {"admin" | "shop" | "analyst"} Role */
/** @type {Role[]} */
const everyRole = ["admin", "shop", "analyst"];
/** @type {Role[]} */
let roles = [];

const form = byId("sign-in");
const error = find(form, ".error", HTMLElement);

export const admitted = () => roles.length > 0;
/** @param {Role} role */
export const actsAs = (role) => roles.includes(role);

/** Learns the key's roles. The style sheet shows what has data-needs only to those who have that role. */
export async function admit() {
  /** @type {{roles: string[]}} */
  const me = await get("v1/me");
  const own = everyRole.filter((role) => me.roles.includes(role));
  if (!own.length) throw new Problem(401, { code: "buyer" }, false);
  roles = own.includes("admin") ? everyRole : own;
  document.body.dataset.roles = roles.join(" ");
  byId("role").textContent = hasKey() ? `${own.join(" and ")} key` : "";
  byId("sign-out").hidden = !hasKey();
}

/** @param {Problem} refusal */
export function askForKey(refusal) {
  const reason = refusal.code === "buyer" ? "That is a buyer's token. The dashboard needs a key." : "The node does not know that key.";
  error.textContent = hasKey() ? reason : "";
  forgetKey();
  roles = [];
  document.body.dataset.roles = byId("role").textContent = "";
  byId("sign-out").hidden = true;
  field(form, "key").focus();
}

form.addEventListener("input", () => (error.textContent = ""));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const key = field(form, "key").value.trim();
  if (!/^[ -~]+$/.test(key)) {
    error.textContent = "A key has only printable ASCII characters.";
    return;
  }
  keepKey(key);
  location.reload();
});

byId("sign-out").addEventListener("click", () => {
  forgetKey();
  location.reload();
});
