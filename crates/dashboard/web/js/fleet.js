// The executors, and the rate limits that hold jobs back.

import { h } from "./dom.js";
import { fleet } from "./executors.js";
import { badge, empty, facts, figure, icon, meter, pending } from "./parts.js";
import { ago, at, count, date, span, status, total } from "./words.js";

/** @param {Pause[] | undefined} pauses */
export function pauseNotices(pauses) {
  return pauses?.map((pause) =>
    h(
      "p.notice.attention",
      {},
      icon("paused"),
      h(
        "span",
        {},
        h("strong", {}, "Rate limit. "),
        ["Jobs for ", h("code", {}, pause.key), ` go on in ${span(at(pause.endTime) - Date.now())}`],
        `, at ${date(pause.endTime)}.`,
      ),
    ),
  );
}

/** How many slots of live executors are in use. @param {Executor[]} executors */
export function slotsFigure(executors) {
  const present = executors.filter((executor) => executor.live);
  const [used, slots] = [total(present.map((it) => it.runningJobs)), total(present.map((it) => it.slots))];
  return figure("Slots in use", `${used ?? 0} of ${slots ?? 0}`, `on ${count(present.length, "executor")}`);
}

/** @param {Executor} executor */
function executorStatus(executor) {
  if (!executor.live) return status("bad", "failed", "Lost");
  if (executor.draining) return status("attention", "paused", "Draining");
  return executor.runningJobs ? status("busy", "running", "Working") : status("good", "done", "Idle");
}

/** @param {Executor} executor */
function executorCard(executor) {
  const { id, name, labels = [], slots = 0, runningJobs = 0 } = executor;
  return h(
    "li.card.executor",
    { key: id },
    h("header", {}, h("h2", {}, name ?? id), badge(executorStatus(executor))),
    meter([["busy", runningJobs]], Math.max(slots, runningJobs)),
    facts(`${runningJobs} of ${count(slots, "slot")}`, `heard from ${ago(executor.heartbeatTime)}`),
    h(
      "p.tags",
      {},
      labels.map((label) => h("span.tag", {}, label)),
    ),
    h("code.quiet", {}, id),
  );
}

export function fleetPage() {
  document.title = "Executors · Retake";
  const { value, error } = fleet();
  if (!value || error) return h("main.page", {}, pending(error));
  const { executors = [], pauses = [] } = value;
  return h(
    "main.page",
    {},
    h("h1", {}, "Executors"),
    h(
      "dl.figures.card",
      {},
      slotsFigure(executors),
      figure("Lost", executors.filter((it) => !it.live).length, "their jobs are retried"),
      figure("Rate limits", pauses.length, pauses.length ? "holding jobs back" : "nothing is paused"),
    ),
    pauseNotices(pauses),
    h("ul.executors", {}, executors.map(executorCard)),
    executors.length === 0 &&
      empty("No executor has joined", "Start one with ", h("code", {}, "retake serve executor")),
    value.nextPageToken && h("p.quiet", {}, "These are the first 1,000."),
  );
}
