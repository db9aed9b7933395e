// One attempt at a position, and all that can be said about it.

import { call, live } from "../api.js";
import { h } from "../dom.js";
import { badge, icon, pending } from "../parts.js";
import { changesTab } from "../review/tab.js";
import { here, param } from "../route.js";
import { capital, count, taskStatus } from "../words.js";
import { isUpForApproval } from "./actions.js";
import { actionButtons } from "./dialog.js";
import { checksTab, logTab, promptTab } from "./log.js";
import { overviewTab } from "./overview.js";
import { questionCallouts } from "./question.js";
import { findingCount, reviewTab } from "./review.js";
import { subagentsTab } from "./subagents.js";
import { warningList, warningsOf } from "./warnings.js";

/** @import { Position } from "../run/model.js" */
/** @typedef {{ run: Run, position: Position, task: Task }} Attempt */

/** @type {Record<string, (attempt: Attempt) => Child>} */
const TABS = {
  overview: overviewTab,
  changes: changesTab,
  review: reviewTab,
  checks: checksTab,
  log: logTab,
  prompt: promptTab,
  subagents: subagentsTab,
};

/** Whether the attempt has the whole width, without the tree beside it. */
export function isWide() {
  return param("tab") === "changes" && !param("tree");
}

/** @param {Position} position @param {Task} shown */
function attemptLinks({ attempts, current }, shown) {
  const link = (/** @type {Task} */ task) => {
    const status = taskStatus(task);
    // With no number, the address follows the position to its next attempt.
    const href = here({
      task: task.path,
      attempt: task === current ? undefined : task.attempt,
      job: undefined,
      at: undefined,
    });
    const props = {
      href,
      title: status.text,
      "aria-label": `Attempt ${task.attempt}: ${status.text}`,
      "aria-current": task === shown,
    };
    return h("a", props, icon(status.icon, status.tone), task.attempt);
  };
  return (
    attempts.length > 1 &&
    h("nav.choices", { "aria-label": "Attempts" }, h("span", {}, "Attempt"), attempts.map(link))
  );
}

/** The subtasks that the task asks for, or why it stopped. @param {Attempt} attempt */
function callout({ task }) {
  const { waiting, failure } = task;
  if (failure)
    return h("div.callout.bad", {}, h("h3", {}, "Why it failed"), h("p.prose", { tabindex: 0 }, failure));
  return (
    waiting?.reason === "WAIT_REASON_SUBTASK_APPROVAL" &&
    h("div.callout.attention", {}, h("pre", { tabindex: 0 }, `It asks for ${waiting.detail}`))
  );
}

/** Whoever is to approve an attempt sees its warnings above every tab. @param {Attempt} attempt */
function warningsCallout(attempt) {
  const warnings = isUpForApproval(attempt.task) ? warningsOf(attempt) : [];
  return (
    warnings.length > 0 &&
    h(
      "div.callout.attention",
      {},
      h("h3", {}, `Before you decide: ${count(warnings.length, "warning")}`),
      warningList(warnings, { isLinked: true }),
    )
  );
}

/** @param {Task} task @param {string} chosen */
function tabs(task, chosen) {
  const link = (/** @type {string} */ name) => {
    const findings = name === "review" ? findingCount(task) : 0;
    const props = {
      href: here({ task: task.path, tab: name, job: undefined, at: undefined, find: undefined }),
      "aria-current": name === chosen,
    };
    return h("a", props, capital(name), findings > 0 && h("span.count", {}, findings));
  };
  const tree = h(
    "a.aside",
    { href: here({ tree: isWide() ? "shown" : undefined }) },
    isWide() ? "Show tasks" : "Full width",
  );
  return h(
    "nav.tabs",
    { "aria-label": "About the attempt" },
    Object.keys(TABS).map(link),
    chosen === "changes" && tree,
  );
}

/** @param {Run} run @param {Position} position */
export function attemptPanel(run, position) {
  const outline =
    position.attempts.find((task) => `${task.attempt}` === param("attempt")) ?? position.current;
  const load = (/** @type {AbortSignal} */ signal) =>
    call("GetTask", { runId: run.id, taskId: outline.id }, signal);
  // A position is made anew at each change to the run, since other tasks decide this one's actions too.
  const { value, error } = live(`task ${run.id} ${outline.id}`, load, 30_000, position);
  const attempt = value && { run, position, task: value.task };
  const tab = Object.hasOwn(TABS, param("tab")) ? param("tab") : "overview";
  const header = h(
    "header",
    {},
    h("div.headline", {}, h("h2", {}, outline.title), badge(taskStatus(outline))),
    h(
      "div.controls",
      {},
      h("code.path", {}, outline.path === "." ? "the root" : outline.path),
      attemptLinks(position, outline),
      attempt && outline === position.current && actionButtons(attempt),
    ),
  );
  const body = attempt ? TABS[tab]?.(attempt) : pending(error);
  return [
    header,
    questionCallouts(run, position, attempt?.task),
    attempt && [callout(attempt), warningsCallout(attempt)],
    tabs(value?.task ?? outline, tab),
    h("div.tab", { key: `${outline.id} ${tab}`, class: tab }, body),
  ];
}
