// An attempt at a glance: what it did, what came of it, and its jobs.

import { call, live } from "../api.js";
import { h } from "../dom.js";
import { facts, icon, part } from "../parts.js";
import { here } from "../route.js";
import { jobsOf } from "../run/model.js";
import {
  agentName,
  bare,
  limits,
  isInBatch,
  jobFailure,
  jobName,
  rejected,
  short,
  spent,
  takesGivenWork,
  tokens,
  took,
} from "../words.js";
import { caveats } from "./caveats.js";
import { record, wordView } from "./people.js";
import { findingView } from "./review.js";

/** @import { Attempt } from "./panel.js" */

/** @param {Rejection} rejection */
function rejectionView({ reason, findings = [] }) {
  const isRepeated = findings.length === 1 && reason?.endsWith(findings[0]?.text ?? "\0");
  return h("div.box", {}, reason && h("p.prose", {}, reason), !isRepeated && findings.map(findingView));
}

/** What the attempt before left to mend, or the person's change that ended it. @param {Attempt} attempt */
function origin({ run, task }) {
  const load = (/** @type {AbortSignal} */ signal) =>
    call("GetTask", { runId: run.id, taskId: task.supersedesId }, signal);
  const before = live(`before ${run.id} ${task.id}`, load, 600_000).value?.task;
  if (!before) return undefined;
  const { rejection, attempt, words } = before;
  const isGiven = Boolean(task.handedBackBy) || task.jobs?.some(takesGivenWork);
  const isByPerson = isGiven || !rejection;
  const last = words?.at(-1);
  return [
    isByPerson && last?.change && part(`Last word on attempt ${attempt}`, h("ul.box", {}, wordView(last))),
    rejection &&
      part(
        `${isGiven ? "Attempt" : "To mend from attempt"} ${attempt}: ${rejected(rejection).toLowerCase()}`,
        rejectionView(rejection),
      ),
  ];
}

/** Says whose work an attempt began with, if no agent made it. @param {Task} task */
function givenWork({ handedBackBy, jobs }) {
  const text = handedBackBy
    ? `Work that ${handedBackBy} did by hand.`
    : jobs?.some(takesGivenWork) && "An earlier attempt's work, to be judged on the amended terms.";
  return text && part("It began with", h("p.prose", {}, text));
}

/** @param {TaskSpec[]} specs @param {string} [above] @returns {Child[]} */
function proposalViews(specs, above = "") {
  return specs.flatMap(
    ({ key, title, prompt, needs = [], agent, checks, budget, approval, split, tasks = [] }) => [
      h(
        "li.word",
        {},
        h("p", {}, h("strong", {}, above + key), title && ` ${title}`),
        prompt && h("p.prose", {}, prompt),
        facts(
          needs.length > 0 && `needs ${needs.join(", ")}`,
          agent && `agent ${agent}`,
          budget && `budget ${limits(budget)}`,
          approval && "needs your approval to land",
          split && "will be split further",
          ...(checks?.values ?? []).map((check) => h("code", {}, check)),
        ),
      ),
      ...proposalViews(tasks, `${above}${key}/`),
    ],
  );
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
    { key: job.id, href: here({ task: task.path, tab: "log", job: job.id, at: undefined }) },
    mark,
    h("span", {}, jobName(job), " ", h("span.quiet", {}, agentName(job))),
    h("span.amount.quiet", {}, tokens(usage)),
    h("span.amount", {}, spent(job)),
    h("span.amount.quiet", {}, took(job)),
    failure && h("span.prose.failure", {}, jobFailure(failure)),
  );
}

/** @param {Attempt} attempt */
export function overviewTab(attempt) {
  const { task, position } = attempt;
  const { words = [], waiting, rejection } = task;
  const jobs = jobsOf(position, task);
  const about = facts(
    jobs.some((job) => job.agentKind) && `agent ${task.agent}`,
    task.commit && h("code", { title: task.commit }, short(task.commit)),
    position.usage.costUsd !== undefined && `${spent(position)} with all attempts and subtasks`,
    task.budget && `budget ${limits(task.budget)}`,
  );
  return [
    waiting &&
      task.state !== "TASK_STATE_WAITING" &&
      !isInBatch(task) &&
      part("Waits for", h("p.prose", {}, waiting.detail)),
    task.proposedSubtasks && part("Proposed subtasks", h("ul.box", {}, proposalViews(task.proposedSubtasks))),
    givenWork(task),
    task.summary &&
      part(task.resolution ? "How it mended the merge" : "Summary", h("p.prose", {}, task.summary)),
    caveats(attempt),
    rejection && part(rejected(rejection), rejectionView(rejection)),
    task.supersedesId && origin(attempt),
    task.prompt && part("Asked for", h("p.prose.clamp", {}, task.prompt.slice(0, 2000))),
    words.length > 0 && part("People", h("ul.box", {}, record(words))),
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
