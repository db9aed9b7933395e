// What ran at the same time, and where the time went.

import { h } from "../dom.js";
import { meter } from "../parts.js";
import { go, here } from "../route.js";
import {
  at,
  bare,
  capital,
  endOf,
  jobName,
  span,
  spent,
  taskStatus,
  together,
  took,
  total,
} from "../words.js";
import { jobsOf } from "./model.js";

/** @import { Position } from "./model.js" */

const PHASES = ["build", "check", "evaluate", "arbitrate", "land", "other"];
/** A time with no job that is longer than this share of the time with jobs is drawn short. */
const LONG_GAP = 0.15;
const SHORT_GAP = 0.07;
/** The width of the chart of jobs in flight, in its own units. */
const STEPS = 400;

/** @param {Job} job */
function phaseOf(job) {
  return PHASES.find((phase) => phase === bare(job.phase, "PHASE")) ?? "other";
}

/** @param {number} share */
function percent(share) {
  return `${(100 * share).toFixed(3)}%`;
}

/** @param {number} from @param {number} to Shares of the width. */
function extent(from, to) {
  return { left: percent(from), width: percent(to - from) };
}

export class Timeline {
  /** Times during which the number of jobs in flight is the same, with their place across the chart.
   * @type {{ start: number, end: number, jobs: number, left: number, right: number, isCut: boolean }[]} */
  #stretches = [];

  /** @param {Run} run @param {Map<string, Position>} positions */
  constructor(run, positions) {
    const jobs = [...positions.values()].flatMap((it) => it.attempts).flatMap((task) => task.jobs ?? []);
    const [start, now] = [at(run.createTime), at(endOf(run))];
    const times = jobs.map((job) => ({
      job,
      from: at(job.startTime),
      to: job.endTime ? at(job.endTime) : now,
    }));
    const changes = times.flatMap(({ from, to }) => [
      { time: from, by: 1 },
      { time: Math.max(from, to), by: -1 },
    ]);
    let [last, inFlight] = [start, 0];
    for (const { time, by } of [...changes, { time: now, by: 0 }].sort((a, b) => a.time - b.time)) {
      if (time > last)
        this.#stretches.push({ start: last, end: time, jobs: inFlight, left: 0, right: 0, isCut: false });
      [last, inFlight] = [Math.max(last, time), inFlight + by];
    }
    this.start = start;
    this.busy = total(this.#stretches.map((it) => (it.jobs ? it.end - it.start : 0))) ?? 0;
    this.idle = last - start - this.busy;
    this.peak = this.#stretches.reduce((most, it) => Math.max(most, it.jobs), 0);
    this.phases = PHASES.map((name) => {
      const own = times.filter(({ job }) => phaseOf(job) === name);
      const usage = together(own.map(({ job }) => job.usage));
      const hasUnpricedJobs = own.some(
        ({ job }) => job.agentKind && job.endTime && job.usage?.costUsd === undefined,
      );
      return {
        name,
        usage,
        hasUnpricedJobs,
        time: total(own.map(({ from, to }) => Math.max(0, to - from))) ?? 0,
      };
    });
    this.#layOut();
  }

  /** A night of waiting must not squeeze the work into a sliver. */
  #layOut() {
    let width = 0;
    for (const it of this.#stretches) {
      it.isCut = it.jobs === 0 && this.busy > 0 && it.end - it.start > Math.max(1000, LONG_GAP * this.busy);
      it.left = width;
      it.right = width += it.isCut ? SHORT_GAP * this.busy : it.end - it.start;
    }
    for (const it of this.#stretches) [it.left, it.right] = [it.left / width, it.right / width];
  }

  /** Where a time is, from 0 to 1. @param {string | undefined} text */
  #place(text) {
    const time = at(text);
    let [low, high] = [0, this.#stretches.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#stretches[middle]?.end ?? 0) < time) low = middle + 1;
      else high = middle;
    }
    const it = this.#stretches[low];
    if (!it) return 0;
    return it.left + (it.right - it.left) * Math.max(0, Math.min(1, (time - it.start) / (it.end - it.start)));
  }

  /** The time of each phase's jobs, added up. */
  breakdown() {
    const used = this.phases.filter((phase) => phase.time > 0);
    const entry = (
      /** @type {string} */ name,
      /** @type {string} */ label,
      /** @type {Child[]} */ ...amounts
    ) => h("li", {}, h("span.swatch", { class: name }), label, amounts);
    return h(
      "div.breakdown",
      {},
      meter(
        used.map(({ name, time }) => [name, time]),
        total(used.map((it) => it.time)) ?? 0,
      ),
      h(
        "ul",
        { "aria-label": "Time in each phase, over all jobs" },
        used.map(({ name, time, ...cost }) =>
          entry(
            name,
            capital(name),
            h("strong", {}, span(time)),
            spent(cost) && h("span.quiet", {}, spent(cost)),
          ),
        ),
        this.idle >= 1000 && entry("gap", "Nothing running", h("strong", {}, span(this.idle))),
        entry("bad", "Rejection"),
      ),
    );
  }

  /** How many jobs were in flight, over a scale of time. */
  axis() {
    const heights = new Array(STEPS).fill(0);
    for (const { left, right, jobs } of this.#stretches) {
      for (let step = Math.round(left * STEPS); step < Math.round(right * STEPS); step++)
        heights[step] = jobs;
    }
    const top = Math.max(1, this.peak);
    const d = `M0 ${top}${heights.map((jobs) => `V${top - jobs}h1`).join("")}V${top}z`;
    const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => {
      const it = this.#stretches.find(({ right }) => right >= share);
      const time = it
        ? it.start + ((it.end - it.start) * (share - it.left)) / (it.right - it.left)
        : this.start;
      return h("span.tick", { style: { left: percent(share) } }, share ? span(time - this.start) : "0");
    });
    const chart = h("svg", { viewBox: `0 0 ${STEPS} ${top}`, preserveAspectRatio: "none" }, h("path", { d }));
    const label = h("span", {}, "Jobs at once", h("strong", {}, `up to ${this.peak}`));
    return h("div.axis", {}, label, h("span.track", { "aria-hidden": true }, chart, this.#gaps(), ticks));
  }

  #gaps() {
    return this.#stretches
      .filter((it) => it.isCut)
      .map((it) =>
        h("span.gap", {
          style: extent(it.left, it.right),
          title: `Nothing ran for ${span(it.end - it.start)}`,
        }),
      );
  }

  /** A line for each attempt, and on it a bar for each job. @param {Position} position */
  cells(position) {
    const lives = position.attempts.map((task) => {
      const style = extent(this.#place(task.startTime), this.#place(task.endTime));
      return task.startTime && h("span.life", { class: taskStatus(task).tone, style });
    });
    return h(
      "span.track",
      {},
      this.#gaps(),
      lives,
      position.attempts.map((task) => this.#bars(task, jobsOf(position, task))),
    );
  }

  /** @param {Task} task @param {Job[]} jobs */
  #bars(task, jobs) {
    return sideBySide(jobs).flatMap((lanes) =>
      lanes.map((job, lane) => {
        const style = {
          ...extent(this.#place(job.startTime), this.#place(job.endTime)),
          "--lane": lane,
          "--lanes": lanes.length,
        };
        const title = [`Attempt ${task.attempt}`, jobName(job), took(job), spent(job)]
          .filter(Boolean)
          .join(" · ");
        const onclick = (/** @type {Event} */ event) => {
          event.preventDefault();
          go(here({ task: task.path, attempt: task.attempt, tab: "log", job: job.id }));
        };
        return h("span.job", {
          class: `${phaseOf(job)} ${job.failure ? "broken" : ""}`,
          style,
          title,
          onclick,
        });
      }),
    );
  }
}

/** Groups the jobs that overlap, as evaluators do. @param {Job[]} jobs Oldest first. */
function sideBySide(jobs) {
  /** @type {Job[][]} */
  const groups = [];
  for (const job of jobs) {
    const group = groups.at(-1);
    if (group?.some((other) => at(other.endTime) > at(job.startTime))) group.push(job);
    else groups.push([job]);
  }
  return groups;
}
