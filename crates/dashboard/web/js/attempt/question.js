// An agent's question, and the form for its answer.

import { h, keep, redraw } from "../dom.js";
import { draft, dropDraft } from "../drafts.js";
import { form, Sender, textField } from "../forms.js";
import { allows } from "./actions.js";

/** @import { Fields } from "../forms.js" */
/** @import { Position } from "../run/model.js" */

/** The tasks as they were when they asked, by the keys of their answers' drafts.
 * @type {Map<string, { run: Run, task: Task }>} */
const seen = new Map();

/** Tells the question that a task asks from its next. Empty if it asks none. @param {Run} run @param {Task} task */
function questionKey(run, { id, waiting, jobs }) {
  return waiting?.reason === "WAIT_REASON_ANSWER" ? `answer ${run.id} ${id} ${jobs?.at(-1)?.id}` : "";
}

/**
 * @param {Run} run
 * @param {Task} task As it was when it asked.
 * @param {boolean} isOpen Whether it still asks this.
 */
function questionCallout(run, task, isOpen) {
  const key = questionKey(run, task);
  const sender = keep(key, () => new Sender());
  const release = () => {
    dropDraft(key);
    redraw();
  };
  const send = async (/** @type {Fields} */ { text }) => {
    const request = { runId: run.id, path: task.path, text, waitId: task.waiting?.id };
    if (await sender.send("AnswerTask", request)) release();
  };
  const isPast = !isOpen && !sender.isBusy;
  const buttons = [
    isPast && h("button", { type: "button", onclick: release }, "Discard"),
    h("button.primary", {}, "Answer"),
  ];
  return h(
    "div.callout",
    { key, class: isPast ? "quiet" : "attention" },
    h("h3", {}, isPast ? "The agent no longer asks" : "The agent asks"),
    h("p.prose", { tabindex: 0 }, task.waiting?.detail),
    allows(task, "answer") &&
      form(key, send, textField("Your answer", { required: true }), sender.footer(buttons)),
  );
}

/**
 * The question that a task asks, with a form. One that the viewer has begun to answer stays when the task
 * moves on, so that their words are neither lost nor taken as the answer to its next question.
 * @param {Run} run @param {Position} position @param {Task | undefined} task Absent while it loads.
 */
export function questionCallouts(run, { current }, task) {
  const [asked, shown] = [current, task].map((it) => it && questionKey(run, it));
  if (task && shown) seen.set(shown, { run, task });
  for (const key of seen.keys()) if (key !== shown && !draft(key)) seen.delete(key);
  return [...seen]
    .filter(([, it]) => it.run.id === run.id && it.task.path === current.path)
    .map(([key, it]) => questionCallout(run, it.task, key === asked || key === shown));
}
