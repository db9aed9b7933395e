// The executors, as far as any page needs to know them.

import { call, live } from "./api.js";

export function fleet() {
  return live("fleet", (signal) => call("ListExecutors", { pageSize: 1000 }, signal), 2000);
}

/** Whether it is known that no executor would take a job. @param {string[]} wanted Labels. @param {string} [namespace] */
export function noneFits(wanted, namespace) {
  const { value } = fleet();
  const fits = (/** @type {Executor} */ { live, draining, slots, labels = [], namespaces }) =>
    live &&
    !draining &&
    slots &&
    wanted.every((label) => labels.includes(label)) &&
    (!namespace || !namespaces || namespaces.includes(namespace));
  return value !== undefined && !value.nextPageToken && !value.executors?.some(fits);
}

/** What a run's ready jobs wait for in vain, if they do. @param {Run} run */
export function missingExecutor({ state, progress, wantedLabels = [], namespace }) {
  if (state !== "RUN_STATE_RUNNING" || !progress?.readyJobs) return undefined;
  const unmet = [...wantedLabels.map((it) => it.values ?? []), []].find((it) => noneFits(it, namespace));
  return unmet && `No executor ${unmet.length ? `labelled ${unmet.join(", ")} ` : ""}is taking jobs.`;
}
