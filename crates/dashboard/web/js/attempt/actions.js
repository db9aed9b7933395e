// A person's word: answer, approve, reject, tell, retry, skip and cancel.

import { call, explain, refresh } from "../api.js";
import { h, keep, redraw } from "../dom.js";
import { submitted } from "../parts.js";
import { short } from "../words.js";
import { warningList, warningsOf } from "./warnings.js";

/** @import { Position } from "../run/model.js" */
/** @import { Attempt } from "./panel.js" */
/** @import { Noticed } from "./warnings.js" */

/**
 * @typedef {object} Action
 * @property {keyof Replies} method
 * @property {string} label
 * @property {"primary" | "danger"} look
 * @property {(task: Task) => string} effect
 * @property {Child} [fields]
 * @property {(fields: Record<string, string>, task: Task) => object} request
 */

/** @param {KeyboardEvent & { target: HTMLTextAreaElement }} event */
function sendOnControlEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
}

/** @param {string} label @param {boolean} required */
function textField(label, required) {
  return h(
    "label.field",
    {},
    label,
    h("textarea", { name: "text", rows: 4, required, onkeydown: sendOnControlEnter }),
  );
}

/** @param {string} name @param {string} label */
function option(name, label) {
  return h("label.option", {}, h("input", { type: "checkbox", name }), label);
}

/** In the order of their buttons. Named as in `TaskAction`, but for `allow`, which is an approval too.
 * @satisfies {Record<string, Action>} */
const ACTIONS = {
  approve: {
    method: "ApproveTask",
    label: "Approve",
    look: "primary",
    effect: ({ waiting, commit }) =>
      waiting?.reason === "WAIT_REASON_SUBTASK_APPROVAL"
        ? "Its subtasks will start."
        : `${commit ? `Commit ${short(commit)}` : "It"} will land.`,
    request: (_, { commit, waiting }) => ({ commit, waitId: waiting?.id }),
  },
  allow: {
    method: "ApproveTask",
    label: "Allow protected changes",
    look: "primary",
    effect: ({ commit }) =>
      `Commit ${short(commit)} and this task's later attempts may change the protected paths below. ` +
      "It must still pass its checks and its review.",
    request: (_, { commit }) => ({ commit }),
  },
  override: {
    method: "ApproveTask",
    label: "Land anyway",
    look: "danger",
    effect: ({ commit }) =>
      `${commit ? `Commit ${short(commit)}` : "It"} will land in spite of its checks and its review.`,
    request: (_, { commit }) => ({ commit, overrideRejection: true }),
  },
  reject: {
    method: "RejectTask",
    label: "Reject",
    look: "danger",
    effect: () => "It goes back to its agent with your feedback.",
    fields: textField("What must change", true),
    request: ({ text }, { waiting }) => ({ feedback: text, waitId: waiting?.id }),
  },
  tell: {
    method: "TellTask",
    label: "Tell",
    look: "primary",
    effect: () => "Its agent gets this at its next turn, and its reviewers see it too.",
    fields: [textField("Guidance", true), option("now", "Interrupt it now. Its work so far is kept")],
    request: ({ text, now }) => ({ text, interrupt: Boolean(now) }),
  },
  retry: {
    method: "RetryTask",
    label: "Retry",
    look: "primary",
    effect: () => "Whatever failed or was cancelled in it goes on. With feedback, it is built again.",
    fields: [
      textField("Feedback (optional)", false),
      h(
        "div.pair",
        {},
        h(
          "label.field",
          {},
          "New total budget, in dollars",
          h("input", { name: "usd", type: "number", min: 0.01, step: 0.01 }),
        ),
        h("label.field", {}, "Another of the plan's agents", h("input", { name: "agent" })),
      ),
    ],
    request: ({ text, usd, agent }) => ({
      feedback: text,
      agent,
      budget: usd ? { usd: Number(usd) } : undefined,
    }),
  },
  skip: {
    method: "SkipTask",
    label: "Skip",
    look: "danger",
    effect: () =>
      "The run goes on without it, its subtasks and the tasks that need it. This cannot be undone.",
    fields: [
      textField("Why, for the reviewers and the report (optional)", false),
      option("keep", "Keep the tasks that need it. They start without it"),
    ],
    request: ({ text, keep }) => ({ reason: text, keepDependents: Boolean(keep) }),
  },
  cancel: {
    method: "CancelTask",
    label: "Cancel task",
    look: "danger",
    effect: () =>
      "It stops, with its unfinished subtasks. Their work is kept, and a retry takes it up again.",
    request: () => ({}),
  },
};

/** One form's sending. The same words sent twice, as after a lost reply, count once. */
class Sender {
  error = "";
  isBusy = false;
  #last = { text: "", requestId: "" };

  /** Tells whether it was accepted. @param {keyof Replies} method @param {object} request */
  async send(method, request) {
    if (this.isBusy) return false;
    const text = JSON.stringify(request);
    if (text !== this.#last.text)
      this.#last = { text, requestId: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    [this.isBusy, this.error] = [true, ""];
    redraw();
    this.error = await call(method, { ...request, requestId: this.#last.requestId }).then(() => "", explain);
    this.isBusy = false;
    refresh();
    redraw();
    return !this.error;
  }

  /** @param {Child[]} buttons */
  footer(...buttons) {
    return [
      this.error && h("p.error", { role: "alert" }, this.error),
      h("footer", { "aria-busy": this.isBusy }, buttons),
    ];
  }
}

/**
 * A dialog. It has the task and its warnings as the viewer saw them.
 * @typedef {{ name: keyof typeof ACTIONS, label: string, run: Run, task: Task, warnings?: Noticed[] }} Dialog
 */

/** The open one. @type {Dialog | undefined} */
let asked;

/** @param {Dialog} dialog */
export function actionButton(dialog) {
  const { name, label } = dialog;
  const onclick = () => {
    asked = dialog;
    redraw();
  };
  const isPrimary = name === "approve" || name === "allow";
  return h("button", { key: name, class: isPrimary ? "primary" : "", onclick }, label);
}

function forget() {
  asked = undefined;
  redraw();
}

export function actionDialog() {
  if (!asked) return undefined;
  const { name, label, run, task, warnings = [] } = asked;
  /** @type {Action} */
  const action = ACTIONS[name];
  const sender = keep("dialog", (signal) => {
    signal.addEventListener("abort", () => asked?.task === task && forget());
    queueMicrotask(() => document.querySelector("dialog")?.showModal());
    return new Sender();
  });
  const close = () => document.querySelector("dialog")?.close();
  const onsubmit = submitted(async (fields) => {
    if (await sender.send(action.method, { runId: run.id, path: task.path, ...action.request(fields, task) }))
      close();
  });
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "asked" }, `${label}: `, task.title),
    h("p.quiet", {}, action.effect(task)),
    warnings.length > 0 && warningList(warnings, { isLinked: false }),
    action.fields,
    sender.footer(
      h("button", { type: "button", onclick: close }, "Back"),
      h("button", { class: action.look }, label),
    ),
  );
  return h("dialog.card", { onclose: forget, "aria-labelledby": "asked" }, form);
}

/** Tells the question that a task asks from its next. Empty if it asks none. @param {Task} task */
function questionKey({ id, waiting, jobs }) {
  return waiting?.reason === "WAIT_REASON_ANSWER" ? `question ${id} ${jobs?.at(-1)?.id}` : "";
}

/**
 * @param {Run} run
 * @param {Task} task As it was when it asked.
 * @param {boolean} isOpen Whether it still asks this.
 * @param {Map<string, Task>} begun
 */
function questionCallout(run, task, isOpen, begun) {
  const key = questionKey(task);
  const sender = keep(`${run.id} ${key}`, () => new Sender());
  const release = () => {
    begun.delete(key);
    redraw();
  };
  const oninput = () => begun.set(key, task);
  const onsubmit = submitted(async ({ text }) => {
    const request = { runId: run.id, path: task.path, text, waitId: task.waiting?.id };
    if (await sender.send("AnswerTask", request)) release();
  });
  const isPast = !isOpen && !sender.isBusy;
  const buttons = [
    isPast && h("button", { type: "button", onclick: release }, "Discard"),
    h("button.primary", {}, "Answer"),
  ];
  return h(
    "div.callout",
    { key: `${run.id} ${key}`, class: isPast ? "quiet" : "attention" },
    h("h3", {}, isPast ? "The agent no longer asks" : "The agent asks"),
    h("p.prose", {}, task.waiting?.detail),
    allows(task, "answer") &&
      h("form", { oninput, onsubmit }, textField("Your answer", true), sender.footer(buttons)),
  );
}

/**
 * The question that a task asks, with a form. One that the viewer has begun to answer stays when the task
 * moves on, so that their words are neither lost nor taken as the answer to its next question.
 * @param {Run} run @param {Position} position @param {Task | undefined} task Absent while it loads.
 */
export function questionCallouts(run, { current }, task) {
  /** @type {Map<string, Task>} */
  const begun = keep(`answers ${run.id} ${current.path}`, () => new Map());
  const shown = new Map(begun);
  if (task && questionKey(task)) shown.set(questionKey(task), task);
  const open = [current, task].map((it) => it && questionKey(it));
  return [...shown].map(([key, asker]) => questionCallout(run, asker, open.includes(key), begun));
}

/** Whether the server says that it would take this action. @param {Task} task @param {keyof typeof ACTIONS | "answer"} name */
export function allows(task, name) {
  const isProtected = task.failureCause === "FAILURE_CAUSE_PROTECTED";
  if (name === (isProtected ? "approve" : "allow")) return false;
  const wanted = `TASK_ACTION_${name === "allow" ? "APPROVE" : name.toUpperCase()}`;
  return task.actions?.some((action) => action === wanted) ?? false;
}

/** Whether it is for a person to say if the task goes on as it is. @param {Task} task */
export function isUpForApproval(task) {
  return allows(task, "approve") || allows(task, "allow") || allows(task, "override");
}

/** @param {Attempt} attempt */
export function actionButtons(attempt) {
  const { run, task } = attempt;
  const names = /** @type {(keyof typeof ACTIONS)[]} */ (Object.keys(ACTIONS));
  const button = (/** @type {keyof typeof ACTIONS} */ name) => {
    const { label, method } = ACTIONS[name];
    const warnings = method === "ApproveTask" ? warningsOf(attempt) : [];
    return actionButton({ name, label, run, task, warnings });
  };
  return names.filter((name) => allows(task, name)).map(button);
}
