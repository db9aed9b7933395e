// The buttons of a task's actions, and the dialog in which one is confirmed.

import { call, live } from "../api.js";
import { h, keep, redraw } from "../dom.js";
import { dropDraft } from "../drafts.js";
import { form, Sender } from "../forms.js";
import { icon, pending } from "../parts.js";
import { ACTIONS, allows } from "./actions.js";
import { warningList, warningsOf } from "./warnings.js";

/** @import { Fields } from "../forms.js" */
/** @import { Action } from "./actions.js" */
/** @import { Attempt } from "./panel.js" */
/** @import { Noticed } from "./warnings.js" */

/**
 * A dialog. It has the task and its warnings as the viewer saw them.
 * @typedef {{ name: keyof typeof ACTIONS, label: string, run: Run, task: Task, warnings?: Noticed[] }} Dialog
 */

/** The open one. @type {Dialog | undefined} */
let asked;

/** @param {Dialog} dialog @param {string} [text] */
export function actionButton(dialog, text = dialog.label) {
  const { name } = dialog;
  const onclick = () => {
    asked = dialog;
    redraw();
  };
  const isPrimary = name === "approve" || name === "allow";
  return h("button", { key: name, class: isPrimary ? "primary" : "", onclick }, text);
}

function forget() {
  asked = undefined;
  redraw();
}

function close() {
  document.querySelector("dialog")?.close();
}

/** @param {Dialog} dialog @param {Replies["GetTask"]} details */
function actionForm({ name, label, run, task, warnings = [] }, details) {
  /** @type {Action} */
  const action = ACTIONS[name];
  // The heading's buttons have only the outline of the root.
  const subject = { run, task: { agent: details.task.agent, ...task }, details };
  const key = `${name} ${run.id} ${task.path}`;
  const sender = keep(key, () => new Sender());
  const send = async (/** @type {Fields} */ fields) => {
    const request = { runId: run.id, path: task.path, ...action.request(fields, subject) };
    const reply = await sender.send(action.method, request);
    if (!reply) return;
    sender.error = action.after?.(reply.run, subject) ?? "";
    if (sender.error) return;
    dropDraft(key);
    close();
  };
  return form(
    key,
    send,
    h("p.quiet", {}, action.effect(subject)),
    warnings.length > 0 && warningList(warnings, { isLinked: false }),
    action.fields?.(subject),
    sender.footer([
      h("button", { type: "button", onclick: close }, "Back"),
      h("button", { class: action.look }, label),
    ]),
  );
}

export function actionDialog() {
  if (!asked) return undefined;
  const dialog = asked;
  const { label, run, task } = dialog;
  keep("dialog", (signal) => signal.addEventListener("abort", () => asked === dialog && forget()));
  const load = (/** @type {AbortSignal} */ signal) =>
    call("GetTask", { runId: run.id, taskId: task.id }, signal);
  const { value, error } = live(`details ${run.id} ${task.id}`, load, 600_000);
  const born = (/** @type {HTMLDialogElement} */ element) => element.showModal();
  return (
    (value || error) &&
    h(
      "dialog.card",
      { born, onclose: forget, "aria-labelledby": "asked" },
      h("h2", { id: "asked" }, `${label}: `, task.title),
      value ? actionForm(dialog, value) : pending(error),
    )
  );
}

/** @param {Attempt} attempt */
export function actionButtons(attempt) {
  const { run, task } = attempt;
  const names = /** @type {(keyof typeof ACTIONS)[]} */ (Object.keys(ACTIONS));
  const buttons = (/** @type {boolean} */ areRare) =>
    names.flatMap((name) => {
      /** @type {Action} */
      const { label, method, isRare = false, fits } = ACTIONS[name];
      // Someone who may only look has no actions at all.
      const isAllowed = fits ? !task.parentId && task.actions && fits(run) : allows(task, name);
      if (isRare !== areRare || !isAllowed) return [];
      const warnings = method === "ApproveTask" ? warningsOf(attempt) : [];
      return actionButton({ name, label, run, task, warnings });
    });
  const rare = buttons(true);
  const onclick = (/** @type {{ currentTarget: Element }} */ event) =>
    event.currentTarget.parentElement?.removeAttribute("open");
  return [
    h("div.actions", {}, buttons(false)),
    rare.length > 0 &&
      h(
        "details.menu",
        {},
        h("summary.button", {}, "More", icon("chevron")),
        h("div.card", { onclick }, rare),
      ),
  ];
}
