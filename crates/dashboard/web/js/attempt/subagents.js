// The agents that an attempt's agents launched.

import { call, live } from "../api.js";
import { h } from "../dom.js";
import { badge, empty, facts, pending } from "../parts.js";
import { capital, compact, count, span, status } from "../words.js";

/** @import { Attempt } from "./panel.js" */

/** @param {Subagent} it @param {boolean} isAtWork Whether its task has a job. */
function subagentStatus(it, isAtWork) {
  const word = it.agentStatus ?? it.toolStatus ?? "";
  if (word === "completed") return status("good", "done", "Completed");
  if (["failed", "error"].includes(word)) return status("bad", "failed", "Failed");
  if (it.settledAt) return status("quiet", "stopped", capital(word.replaceAll("_", " ")));
  return isAtWork ? status("busy", "running", "Running") : status("quiet", "stopped", "End not reported");
}

/** @param {Subagent} it @param {boolean} isAtWork */
function subagentRow(it, isAtWork) {
  const about = facts(
    it.subagentType,
    it.parentToolCallId && "launched by a subagent",
    it.model,
    it.totalTokens && `${compact(Number(it.totalTokens))} tokens`,
    it.toolUseCount && count(Number(it.toolUseCount), "tool call"),
    it.durationMs && span(Number(it.durationMs)),
  );
  const name = h("strong", {}, it.description ?? "A subagent");
  return h("li.subagent", { key: it.id }, h("div", {}, name, about), badge(subagentStatus(it, isAtWork)));
}

/** @param {Attempt} attempt */
export function subagentsTab({ run, task }) {
  const jobs = task.jobs ?? [];
  const sessions = new Set(jobs.flatMap((job) => job.taskSessionId ?? []));
  const load = (/** @type {AbortSignal} */ signal) =>
    Promise.all(
      [...sessions].map((taskSessionId) =>
        call("ListSubagentContexts", { runId: run.id, taskSessionId, pageSize: 1000 }, signal),
      ),
    );
  const { value, error } = live(`subagents ${run.id} ${task.id}`, load, 3000, jobs.length);
  if (!value) return pending(error);
  // A fix attempt may continue the conversation of the attempt before.
  const own = value.flatMap((page) => page.subagentContexts ?? []).filter((it) => it.taskId === task.id);
  const isAtWork = jobs.some((job) => !job.endTime);
  return [
    own.length
      ? h(
          "ul.box",
          {},
          own.map((it) => subagentRow(it, isAtWork)),
        )
      : empty("No subagent was launched"),
    value.some((page) => page.nextPageToken) &&
      h("p.quiet", {}, "There are more: `retake subagents` lists them all."),
  ];
}
