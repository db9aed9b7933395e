// The words for states, amounts and times.

import { missingExecutor, noneFits } from "./executors.js";

/** @type {Record<string, string>} */
const DOING = {
  prepare: "Preparing",
  build: "Building",
  check: "Checking",
  evaluate: "Evaluating",
  arbitrate: "Arbitrating",
  land: "Landing",
  publish: "Publishing",
  cleanup: "Cleaning up",
};

/** @type {Record<string, string>} */
const REJECTED = {
  REJECTION_CAUSE_CHECK: "Failed a check",
  REJECTION_CAUSE_MERGED_CHECK: "Failed a check after merging",
  REJECTION_CAUSE_REVIEW: "Rejected in review",
  REJECTION_CAUSE_CONFLICT: "Merge conflict",
  REJECTION_CAUSE_PERSON: "Sent back by a person",
};

/** The causes that say more than a job's kind of failure. @type {Record<string, string>} */
const JOB_FAILURES = {
  FAILURE_CAUSE_OUTAGE: "Provider outage",
  FAILURE_CAUSE_CONTEXT_OVERFLOW: "Conversation too long",
  FAILURE_CAUSE_SHARE_SPENT: "Share of the budget spent",
  FAILURE_CAUSE_BAD_CREDENTIALS: "Bad credentials",
};

/** `PHASE_BUILD` is `build`. @param {string | undefined} value @param {string} prefix */
export function bare(value, prefix) {
  return (value ?? "").replace(`${prefix}_`, "").replaceAll("_", " ").toLowerCase();
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** `toLocaleString` would make a new one at each call, which is slow. */
const GROUPED = new Intl.NumberFormat("en");

/** With commas between its thousands. @param {number} number */
export function grouped(number) {
  return GROUPED.format(number);
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string | undefined} commit */
export function short(commit) {
  return commit?.slice(0, 10) ?? "";
}

/** What nobody reported is never shown as zero. @param {number | undefined} usd */
export function dollars(usd) {
  if (usd === undefined) return "";
  return usd > 0 && usd < 0.005 ? "<$0.01" : usd.toLocaleString("en", { style: "currency", currency: "USD" });
}

/** @param {(number | undefined)[]} amounts */
export function total(amounts) {
  return amounts.reduce((sum, amount) => (amount === undefined ? sum : (sum ?? 0) + amount), undefined);
}

/** The cost of all of them. @param {(Usage | undefined)[]} usages @returns {Usage} */
export function together(usages) {
  return {
    costUsd: total(usages.map((it) => it?.costUsd)),
    estimated: usages.some((it) => it?.estimated),
    // What an agent says in dollars is whole, even if its count of tokens is not.
    incomplete: usages.some((it) => it?.estimated && it.incomplete),
  };
}

/** A cost, with `~` if some of it is an estimate, and `≥` if more was spent than is known.
 * @param {{ usage?: Usage, hasUnpricedJobs?: boolean }} it */
export function spent({ usage, hasUnpricedJobs }) {
  const { costUsd, estimated, incomplete } = together([usage]);
  if (costUsd === undefined) return "";
  return `${hasUnpricedJobs || incomplete ? "≥ " : ""}${estimated ? "~" : ""}${dollars(costUsd)}`;
}

/** @param {Run[]} runs */
export function cost(runs) {
  return spent({
    usage: together(runs.map((run) => run.usage)),
    hasUnpricedJobs: runs.some((run) => run.progress?.unpricedJobs),
  });
}

/** @param {{ agent?: string, model?: string }} it */
export function agentName({ agent = "", model }) {
  return model ? `${agent} (${model})` : agent;
}

/** @param {number} number */
export function compact(number) {
  return number.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
}

/** @param {Usage | undefined} usage */
export function tokens(usage) {
  const sum = total(Object.values(usage?.tokens ?? {}).map(Number));
  return sum ? `${compact(sum)} tokens` : "";
}

/** @param {Budget} budget */
export function limits({ usd, tokens, jobs }) {
  return [dollars(usd), tokens && count(Number(tokens), "token"), jobs && count(Number(jobs), "job")]
    .filter(Boolean)
    .join(", ");
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1000) return count(size, "byte");
  return size < 1e6 ? `${Math.round(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** In its two largest units. Clocks differ, so less than zero is zero. @param {number} milliseconds */
export function span(milliseconds) {
  const seconds = Math.max(0, milliseconds) / 1000;
  const [whole, minutes, hours] = [Math.floor(seconds), Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 0.95) return `${seconds.toFixed(1)}s`;
  if (minutes < 1) return `${Math.max(1, whole)}s`;
  if (hours < 1) return `${minutes}m ${whole % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** A time in milliseconds. One that has not come yet is now. @param {string | undefined} time */
export function at(time) {
  return time ? Date.parse(time) : Date.now();
}

/** How long something took, or has taken so far. @param {{ startTime?: string, endTime?: string }} it */
export function took({ startTime, endTime }) {
  return startTime ? span(at(endTime) - at(startTime)) : "";
}

/** @param {string | undefined} time */
export function ago(time) {
  const past = Date.now() - at(time);
  return past < 5000 ? "just now" : `${span(past).split(" ")[0]} ago`;
}

/** @param {string | undefined} time */
export function date(time) {
  return new Date(at(time)).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/** Whether it is a build that takes a person's work, or an earlier attempt's. @param {Job} job */
export function takesGivenWork(job) {
  return job.phase === "PHASE_BUILD" && !job.agentKind;
}

/** @param {Job} job */
export function jobName(job) {
  if (takesGivenWork(job)) return "Build: no agent";
  const detail = job.companionIds ? `${job.companionIds.length + 1} tasks together` : job.evaluator;
  return `${capital(bare(job.phase, "PHASE"))}${detail ? `: ${detail}` : ""}`;
}

/** @param {NonNullable<Job["failure"]>} failure */
export function jobFailure({ kind, cause, message }) {
  const name = JOB_FAILURES[cause ?? ""] ?? capital(bare(kind, "FAILURE_KIND") || "crashed");
  return message ? `${name}: ${message}` : name;
}

/** @param {Rejection | undefined} rejection */
export function rejected(rejection) {
  return REJECTED[rejection?.cause ?? ""] ?? "Rejected";
}

/** @param {Run} run */
export function hasEnded(run) {
  return !["RUN_STATE_RUNNING", "RUN_STATE_WAITING"].includes(run.state ?? "");
}

/**
 * An older server tells only when a run last changed.
 * @param {Run} run
 */
export function endOf(run) {
  return hasEnded(run) ? (run.endTime ?? run.updateTime) : undefined;
}

/** @param {Run} run */
export function elapsed(run) {
  return took({ startTime: run.createTime, endTime: endOf(run) });
}

/** @param {Tone} tone @param {Status["icon"]} icon @param {string} text @returns {Status} */
export function status(tone, icon, text) {
  return { tone, icon, text };
}

/** @param {Run} run */
export function runStatus(run) {
  const state = bare(run.state, "RUN_STATE");
  if (run.needsPerson && !hasEnded(run)) return status("attention", "person", "Needs you");
  if (run.afterRunId && !run.baseCommit && !run.progress?.runningJobs && !hasEnded(run))
    return status("quiet", "waiting", "Queued");
  if (state === "running" && run.progress?.stoppedPositions)
    return status("bad", "warning", `${count(run.progress.stoppedPositions, "task")} stopped`);
  if (missingExecutor(run)) return status("attention", "paused", "No executor fits");
  if (state === "running") return status("busy", "running", "Running");
  if (state === "completed") return status("good", "done", "Completed");
  if (state === "failed") return status("bad", "failed", "Failed");
  return status("quiet", "stopped", capital(state));
}

/** @param {Task} task @param {number} [warnings] How many it is to be marked with, if it has completed. */
export function taskStatus(task, warnings = task.warnings?.length ?? 0) {
  switch (task.state) {
    case "TASK_STATE_COMPLETED": {
      if (task.rejection) return status("bad", "again", rejected(task.rejection));
      if (task.skipped) return status("quiet", "skipped", "Skipped with its parent");
      const text = task.unchanged ? "No change" : task.commit ? "Landed" : "Completed";
      return warnings > 0
        ? status("attention", "warning", `${text}, ${count(warnings, "warning")}`)
        : status("good", "done", text);
    }
    case "TASK_STATE_FAILED":
      return status("bad", "failed", "Failed");
    case "TASK_STATE_REJECTED":
      // With no rejection, a person's change to the run began the next attempt.
      return task.rejection
        ? status("bad", "again", rejected(task.rejection))
        : status("quiet", "again", "Superseded");
    case "TASK_STATE_CANCELLED":
      return task.skipped ? status("quiet", "skipped", "Skipped") : status("quiet", "stopped", "Cancelled");
    case "TASK_STATE_RUNNING":
      return status("busy", "running", DOING[bare(task.phase, "PHASE")] ?? "Running");
    default:
      return waitStatus(task.waiting);
  }
}

/** Whether a sibling's job is merging and checking it. @param {Task} task */
export function isInBatch(task) {
  return task.waiting?.cause === "WAIT_CAUSE_BATCH";
}

/** @param {Task["waiting"]} waiting */
function waitStatus(waiting) {
  const keys = (waiting?.paths ?? []).map((path) => path.split("/").at(-1)).join(", ");
  const left = `${span(at(waiting?.endTime) - Date.now())} left`;
  switch (waiting?.cause) {
    case "WAIT_CAUSE_BATCH":
      return status("busy", "running", `Landing with ${keys}`);
    case "WAIT_CAUSE_RESOLUTION":
      return status("quiet", "waiting", `Waits for the conflict of ${keys}`);
    case "WAIT_CAUSE_BASE":
      return status("quiet", "waiting", `Waits for ${keys} to mend the base`);
    case "WAIT_CAUSE_RUN":
      return status("quiet", "waiting", "Waits for another run");
    case "WAIT_CAUSE_FORGE":
      return status("quiet", "waiting", "Waits for the forge");
    case "WAIT_CAUSE_BUDGET_SHARE":
      return status("quiet", "waiting", "Waits for budget");
    case "WAIT_CAUSE_NEWER_EXECUTOR":
      return status("attention", "paused", "Needs a newer executor");
    case "WAIT_CAUSE_SANDBOX":
      return status("attention", "paused", "Needs an executor with a sandbox");
    case "WAIT_CAUSE_OUTAGE":
      return status("attention", "paused", `Provider outage: ${left}`);
  }
  switch (waiting?.reason) {
    case "WAIT_REASON_ANSWER":
      return status("attention", "question", "Has a question");
    case "WAIT_REASON_APPROVAL":
      return status("attention", "person", "Needs approval");
    case "WAIT_REASON_SUBTASK_APPROVAL":
      return status("attention", "person", "Proposes subtasks");
    case "WAIT_REASON_RATE_LIMIT":
      return status("attention", "paused", `Rate limit: ${left}`);
    case "WAIT_REASON_NEEDS":
      return status("quiet", "pending", `Needs ${keys}`);
    case "WAIT_REASON_SUBTASKS":
      return status("quiet", "waiting", "Waits for subtasks");
    case "WAIT_REASON_LANDING_TURN":
      return status("quiet", "waiting", "Waits to land");
    case "WAIT_REASON_EXECUTOR":
      return noneFits(waiting.labels ?? [])
        ? status("attention", "paused", "No executor fits")
        : status("quiet", "waiting", "Waits for a slot");
    default:
      return status("quiet", "pending", "Not started");
  }
}

/** What a stuck task says to a person, in a line. @param {Task} task */
export function plea(task) {
  if (task.waiting?.reason === "WAIT_REASON_APPROVAL") return "Its change is ready for your approval.";
  if (task.waiting?.reason === "WAIT_REASON_SUBTASK_APPROVAL")
    return "Its subtasks are ready for your approval.";
  return task.failure ?? task.waiting?.detail ?? "";
}
