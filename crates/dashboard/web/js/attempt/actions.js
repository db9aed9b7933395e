// A person's word: answer, approve, reject, tell, retry, skip and cancel.

import { call, explain, refresh } from "../api.js";
import { h, keep, redraw } from "../dom.js";
import { submitted } from "../parts.js";
import { short } from "../words.js";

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

/** Named as in `TaskAction`, in the order of their buttons. @satisfies {Record<string, Action>} */
const ACTIONS = {
  approve: {
    method: "ApproveTask",
    label: "Approve",
    look: "primary",
    effect: ({ waiting, commit }) =>
      waiting?.reason === "WAIT_REASON_SUBTASK_APPROVAL"
        ? "Its subtasks will start."
        : `${commit ? `Commit ${short(commit)}` : "It"} will land.`,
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
    request: ({ text }) => ({ feedback: text }),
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

/** The open dialog. It has the task as the viewer saw it. @type {{ name: keyof typeof ACTIONS, label: string, run: Run, task: Task } | undefined} */
let asked;

/** @param {keyof typeof ACTIONS} name @param {Run} run @param {Task} task @param {string} [label] */
export function actionButton(name, run, task, label = ACTIONS[name].label) {
  const onclick = () => {
    asked = { name, label, run, task };
    redraw();
  };
  return h("button", { key: name, class: name === "approve" ? "primary" : "", onclick }, label);
}

function forget() {
  asked = undefined;
  redraw();
}

export function actionDialog() {
  if (!asked) return undefined;
  const { name, label, run, task } = asked;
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
    action.fields,
    sender.footer(
      h("button", { type: "button", onclick: close }, "Back"),
      h("button", { class: action.look }, label),
    ),
  );
  return h("dialog.card", { onclose: forget, "aria-labelledby": "asked" }, form);
}

/** @param {Run} run @param {Task} task */
export function answerForm(run, task) {
  const key = `answer ${task.id} ${task.jobs?.at(-1)?.id}`;
  const sender = keep(key, () => new Sender());
  const onsubmit = submitted(({ text }) =>
    sender.send("AnswerTask", { runId: run.id, path: task.path, text }),
  );
  return h(
    "form",
    { key, onsubmit },
    textField("Your answer", true),
    sender.footer(h("button.primary", {}, "Answer")),
  );
}

/** Whether the server says that it would take this action. @param {Task} task @param {keyof typeof ACTIONS | "answer"} name */
export function allows(task, name) {
  return task.actions?.some((action) => action === `TASK_ACTION_${name.toUpperCase()}`) ?? false;
}

/** @param {Run} run @param {Task} task */
export function actionButtons(run, task) {
  const names = /** @type {(keyof typeof ACTIONS)[]} */ (Object.keys(ACTIONS));
  return names.filter((name) => allows(task, name)).map((name) => actionButton(name, run, task));
}
