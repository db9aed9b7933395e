// An attempt at a glance: what it did, what came of it, and its jobs.

import { call, live } from "../api.js";
import { h } from "../dom.js";
import { facts, icon, part } from "../parts.js";
import { here } from "../route.js";
import { jobsOf } from "../run/model.js";
import {
  bare,
  compact,
  dollars,
  isInBatch,
  jobFailure,
  jobName,
  rejected,
  short,
  spent,
  tokens,
  took,
} from "../words.js";
import { caveats } from "./caveats.js";
import { findingView } from "./review.js";

/** @import { Attempt } from "./panel.js" */

/** @type {Record<string, string>} */
const SAID = {
  answer: "answered",
  approve: "approved",
  reject: "rejected",
  tell: "said",
  retry: "retried",
  cancel: "cancelled",
  delete: "deleted",
};

/** @param {Rejection} rejection */
function rejectionView({ reason, findings = [] }) {
  const isRepeated = findings.length === 1 && reason?.endsWith(findings[0]?.text ?? "\0");
  return h("div.box", {}, reason && h("p.prose", {}, reason), !isRepeated && findings.map(findingView));
}

/** What the attempt before left to mend. @param {Attempt} attempt */
function toMend({ run, task }) {
  const load = (/** @type {AbortSignal} */ signal) =>
    call("GetTask", { runId: run.id, taskId: task.supersedesId }, signal);
  const rejection = live(`before ${run.id} ${task.id}`, load, 600_000).value?.task.rejection;
  return (
    rejection &&
    part(
      `To mend from attempt ${task.attempt - 1}: ${rejected(rejection).toLowerCase()}`,
      rejectionView(rejection),
    )
  );
}

/** @param {NonNullable<Task["words"]>[number]} word */
function wordView({ person, kind, skip, text, subject }) {
  const did = bare(kind, "WORD_KIND");
  return h(
    "li.word",
    {},
    h(
      "p",
      {},
      h("strong", {}, person ?? "Someone"),
      ` ${skip ? "skipped" : SAID[did]} `,
      did !== "answer" && subject && h("code", {}, short(subject)),
    ),
    did === "answer" && h("p.prose.quiet", {}, subject),
    text && h("p.prose", {}, text),
  );
}

/** @param {TaskSpec[]} specs @param {string} [above] @returns {Child[]} */
function proposalViews(specs, above = "") {
  return specs.flatMap(({ key, title, prompt, needs = [], agent, checks, tasks = [] }) => [
    h(
      "li.word",
      {},
      h("p", {}, h("strong", {}, above + key), title && ` ${title}`),
      prompt && h("p.prose", {}, prompt),
      facts(
        needs.length > 0 && `needs ${needs.join(", ")}`,
        agent && `agent ${agent}`,
        ...(checks?.values ?? []).map((check) => h("code", {}, check)),
      ),
    ),
    ...proposalViews(tasks, `${above}${key}/`),
  ]);
}

/** @param {Task} task @param {Job} job */
function jobRow(task, job) {
  const { failure, usage, endTime } = job;
  const mark = failure
    ? icon("failed", "bad")
    : endTime
      ? h("span.swatch", { class: bare(job.phase, "PHASE") })
      : icon("running", "busy");
  return h(
    "a.job-row",
    { key: job.id, href: here({ task: task.path, tab: "log", job: job.id }) },
    mark,
    h("span", {}, jobName(job)),
    h("span.amount.quiet", {}, tokens(usage)),
    h("span.amount", {}, dollars(usage?.costUsd)),
    h("span.amount.quiet", {}, took(job)),
    failure && h("span.prose.failure", {}, jobFailure(failure)),
  );
}

/** @param {NonNullable<Task["budget"]>} budget */
function limits({ usd, tokens, jobs }) {
  return [dollars(usd), tokens && `${compact(Number(tokens))} tokens`, jobs && `${jobs} jobs`]
    .filter(Boolean)
    .join(", ");
}

/** @param {Attempt} attempt */
export function overviewTab(attempt) {
  const { task, position } = attempt;
  const { words = [], waiting, rejection } = task;
  const jobs = jobsOf(position, task);
  const about = facts(
    jobs.some((job) => job.agentKind) && `agent ${task.agent}`,
    task.commit && h("code", { title: task.commit }, short(task.commit)),
    position.usd !== undefined && `${spent(position)} with all attempts and subtasks`,
    task.budget && `budget ${limits(task.budget)}`,
  );
  return [
    waiting &&
      task.state !== "TASK_STATE_WAITING" &&
      !isInBatch(task) &&
      part("Waits for", h("p.prose", {}, waiting.detail)),
    task.proposedSubtasks && part("Proposed subtasks", h("ul.box", {}, proposalViews(task.proposedSubtasks))),
    task.summary &&
      part(task.resolution ? "How it mended the merge" : "Summary", h("p.prose", {}, task.summary)),
    caveats(attempt),
    rejection && part(rejected(rejection), rejectionView(rejection)),
    task.supersedesId && toMend(attempt),
    task.prompt && part("Asked for", h("p.prose.clamp", {}, task.prompt.slice(0, 2000))),
    words.length > 0 && part("People", h("ul.box", {}, words.map(wordView))),
    jobs.length > 0 &&
      part(
        "Jobs",
        h(
          "div.box",
          {},
          jobs.map((job) => jobRow(task, job)),
        ),
      ),
    task.abridged && h("p.quiet", {}, "The oldest jobs or words are left out: `retake events` has them all."),
    about,
  ];
}
