// The webhooks' lag and failures, and the ways past a receiver that holds everything up.
import { call, get, refusedWith } from "./api.js";
import { Dialog } from "./dialog.js";
import { byId, element, keyedList, setBadge, setShown, setText } from "./dom.js";
import { lag, plural, sentence } from "./format.js";
/** @import {Webhook} from "./types.js" */

/**
 * Asks before a step that cannot be undone.
 * @param {{title: string, consequence: string, verb: string}} words
 * @param {() => Promise<string>} submit
 */
function confirmStep({ title, consequence, verb }, submit) {
  const dialog = new Dialog("webhook", title);
  dialog.part(".consequence").textContent = consequence;
  dialog.part("[type=submit]").textContent = verb;
  // The general words for a refusal are about orders.
  dialog.show(() => submit().catch(inTheNodesWords));
}

/**
 * @param {unknown} error
 * @returns {never}
 */
function inTheNodesWords(error) {
  throw refusedWith(error, 404, 409) ? new Error(sentence(error.message)) : error;
}

/** @param {string} name */
const webhookPath = (name) => `v1/webhooks/${encodeURIComponent(name)}`;

/** @param {Webhook} webhook */
function skip({ name, url, refused_event: event }) {
  if (!event) return;
  const ofSale = event.sale_id ? ` of the sale ${event.sale_id}` : "";
  const consequence = `${url || name} will never get the ${event.type}${ofSale} (${plural(event.bytes, "byte")}, id ${event.id}). It stays in the log, and later events go on.`;
  confirmStep({ title: "Skip this event?", consequence, verb: "Skip the event" }, async () => {
    await call("POST", `${webhookPath(name)}/skip`, { body: { event_id: event.id } });
    return `The ${event.type} was skipped.`;
  });
}

/** @param {Webhook} webhook */
function forget({ name, url }) {
  const consequence = "It will never get the events that wait for it, and purges no longer wait for it.";
  confirmStep({ title: `Forget ${url || name}?`, consequence, verb: "Forget the URL" }, async () => {
    await call("POST", `${webhookPath(name)}/forget`);
    return `${url || name} is forgotten.`;
  });
}

const showRows = keyedList(byId("webhooks"), (/** @type {Webhook} */ { name }) => name, (first) => {
  const { name, url } = first;
  let shown = first;
  const [state, detail, cause] = [element("span", { className: "badge" }), element("span", { className: "note" }), element("p", { className: "error" })];
  const skipButton = element("button", { id: `skip-${name}`, onclick: () => skip(shown) }, "Skip the event…");
  const forgetButton = element("button", { id: `forget-${name}`, onclick: () => forget(shown) }, "Forget…");
  const actions = element("div", { className: "actions" }, skipButton, forgetButton);
  actions.dataset.needs = "admin";
  return {
    node: element("li", { className: "webhook", tabIndex: -1 }, element("strong", { title: name }, url || name), element("span", {}, state, detail), cause, actions),
    update(webhook) {
      shown = webhook;
      setBadge(state, webhook.state);
      setText(detail, [
        lag(webhook.lag_seconds),
        webhook.failures ? `${plural(webhook.failures, "failure")} in a row` : "no failures",
        ...(webhook.skipped ? [`${plural(webhook.skipped, "event")} skipped`] : []),
        ...(webhook.state === "standby" ? ["another node delivers"] : []),
        ...(webhook.state === "absent" ? ["not on this node, and purges wait for it"] : []),
      ].join(" · "));
      setText(cause, webhook.error ?? "");
      setShown(skipButton, webhook.refused_event !== null);
      setShown(forgetButton, webhook.state === "absent" || webhook.gone);
      setShown(actions, !skipButton.hidden || !forgetButton.hidden);
    },
  };
});

export async function refreshWebhooks() {
  /** @type {{webhooks: Webhook[]}} */
  const { webhooks } = await get("v1/webhooks");
  showRows(webhooks);
  setText(byId("webhooks-note"), webhooks.length ? "" : "There are none. “flashsale serve --webhook URL” sends the shop every event.");
}
