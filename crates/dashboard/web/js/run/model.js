// One run as a tree of positions, kept up to date.

import { call, Poller } from "../api.js";
import { redraw } from "../dom.js";
import { hasEnded, together } from "../words.js";

/** Enough for the first screen, which is drawn before the rest is asked for. */
const FIRST_PAGE = 200;
const LATER_PAGES = 10_000;
/** Why a task waits can change with no event of its own, so a small run is read anew now and then. */
const SMALL_RUN = 1000;
const STALE_AFTER = 5000;

/**
 * @typedef {object} Position
 * @property {Task[]} attempts Oldest first.
 * @property {Task} current
 * @property {Position | undefined} parent
 * @property {Position[]} children
 * @property {number} depth
 * @property {Usage} usage The cost of all attempts, with all subtasks.
 * @property {boolean} hasUnpricedJobs Whether that lacks jobs that reported no cost.
 * @property {Job[]} batches The land jobs of siblings that took one of its attempts along.
 */

export class RunModel {
  /** @type {Run | undefined} */
  run;
  /** By path, each before its children. @type {Map<string, Position>} */
  positions = new Map();
  /** Whether every task has arrived. */
  isWhole = false;
  /** @type {Map<number, Task>} */
  #tasks = new Map();
  /** The last event that is reflected. Zero when everything has to be read. */
  #version = 0;
  #readAt = 0;
  #name;
  #signal;

  /** @param {string} name @param {AbortSignal} signal */
  constructor(name, signal) {
    this.#name = name;
    this.#signal = signal;
    this.poller = new Poller(signal, () => this.#step());
  }

  async #step() {
    const [known, skipped] = [this.#version, this.run?.progress?.skippedPositions];
    this.#version = 0;
    this.#version = known ? await this.#follow(known) : await this.#read();
    const isStale = this.#tasks.size <= SMALL_RUN && Date.now() - this.#readAt > STALE_AFTER;
    // New subtasks have no events until they start.
    if (isStale || this.#tasks.size < (this.run?.progress?.tasks ?? 0)) this.#version = 0;
    // Subtasks that had landed in a skipped task have no event for being dropped with it.
    if (known && skipped !== this.run?.progress?.skippedPositions) this.#version = 0;
    return this.run && hasEnded(this.run) ? 2000 : 200;
  }

  async #read() {
    const first = await call(
      "outline",
      { runId: this.run?.id ?? this.#name, pageSize: FIRST_PAGE },
      this.#signal,
    );
    const tasks = first.run.tasks ?? [];
    for (let pageToken = first.nextPageToken; pageToken;) {
      const asked = call("outline", { runId: first.run.id, pageSize: LATER_PAGES, pageToken }, this.#signal);
      if (!this.run) this.#take(first.run, tasks);
      const page = await asked;
      tasks.push(...(page.run.tasks ?? []));
      pageToken = page.nextPageToken;
    }
    this.#take(first.run, tasks);
    [this.isWhole, this.#readAt] = [true, Date.now()];
    // Later pages may be newer than the first, never older.
    return Number(first.run.version);
  }

  /** @param {number} afterVersion */
  async #follow(afterVersion) {
    const { run, version } = await call("changes", { runId: this.run?.id, afterVersion }, this.#signal);
    if (version > afterVersion) this.#take(run, run.tasks ?? []);
    return version;
  }

  /** @param {Run} run @param {Task[]} changed */
  #take(run, changed) {
    for (const task of changed) this.#tasks.set(task.id, task);
    this.run = { ...run, tasks: undefined };
    this.positions = arrange([...this.#tasks.values()].sort((a, b) => a.id - b.id));
    redraw();
  }
}

/** @param {Task[]} tasks By id. */
function arrange(tasks) {
  /** @type {Map<string, Position>} */
  const positions = new Map();
  for (const task of tasks) {
    const known = positions.get(task.path);
    if (known) {
      known.attempts.push(task);
      known.current = task;
    } else {
      const parent = positions.get(task.path.slice(0, Math.max(0, task.path.lastIndexOf("/"))) || ".");
      const depth = parent ? parent.depth + 1 : 0;
      const position = {
        attempts: [task],
        current: task,
        parent,
        children: [],
        depth,
        usage: {},
        hasUnpricedJobs: false,
        batches: [],
      };
      parent?.children.push(position);
      positions.set(task.path, position);
    }
  }
  const ordered = subtree(positions.get("."));
  for (const it of ordered.toReversed()) {
    it.usage = together([...it.attempts, ...it.children].map(({ usage }) => usage));
    // A task's count includes its subtasks', but is not sent again when only they have changed.
    it.hasUnpricedJobs =
      Boolean(it.current.unpricedJobs) || it.children.some((child) => child.hasUnpricedJobs);
  }
  const byId = new Map(tasks.map((task) => [task.id, positions.get(task.path)]));
  for (const job of tasks.flatMap((task) => task.jobs ?? []))
    job.companionIds?.forEach((id) => byId.get(id)?.batches.push(job));
  return new Map(ordered.map((position) => [position.current.path, position]));
}

/** An attempt's own jobs, and those that took it along, oldest first. @param {Position} position @param {Task} task */
export function jobsOf(position, task) {
  const batches = position.batches.filter((job) => job.companionIds?.includes(task.id));
  return [...(task.jobs ?? []), ...batches].sort((a, b) => a.id - b.id);
}

/** A position and all below it, in the tree's order. @param {Position | undefined} top @param {Position[]} all */
export function subtree(top, all = []) {
  if (!top) return all;
  all.push(top);
  for (const child of top.children) subtree(child, all);
  return all;
}
