// A job's output, which opens at its end and follows it, and the texts that are read from their start.

import { call, Poller } from "../api.js";
import { h, keep, redraw } from "../dom.js";
import { empty, facts, icon, pending } from "../parts.js";
import { adjust, here, param } from "../route.js";
import { jobsOf } from "../run/model.js";
import { bytes, jobName } from "../words.js";

/** @import { Attempt } from "./panel.js" */
/** @typedef {{ runId: string, jobId: number, stream: string, agentKind?: string }} Source */

/** So many lines, or bytes, are shown before a person has to ask for more. */
const LINES = 3000;
const BYTES = 1 << 20;

/** Consecutive windows on a log. */
class Pages {
  /** @type {LogWindow[]} */
  windows = [];
  /** The latest, which may have had no line. @type {LogWindow | undefined} */
  last;
  /** How many times the usual amount may be held. */
  allowance = 1;

  /** @param {Source} source @param {AbortSignal} signal @param {(pages: Pages) => Promise<number>} step */
  constructor(source, signal, step) {
    this.read = (/** @type {unknown} */ place) => call("log", { ...source, place }, signal);
    this.poller = new Poller(signal, () => step(this));
  }

  get start() {
    return this.windows[0]?.start ?? this.last?.start ?? 0;
  }

  /** How many times the usual amount is held. */
  get load() {
    const lines = this.windows.reduce((sum, window) => sum + window.lines.length, 0);
    return Math.max(lines / LINES, ((this.last?.end ?? 0) - this.start) / BYTES);
  }

  /** How many bytes are known to follow. */
  get behind() {
    return this.last && this.last.unfinished.length === 0 ? this.last.size - this.last.end : 0;
  }

  /** @param {LogWindow} window */
  append(window) {
    if (window.end > window.start) this.windows.push(window);
    this.last = window;
  }

  /** Appends the next window. */
  async readOn() {
    const { end = 0, size = 0, missing = 0 } = this.last ?? {};
    // The server would hold a call for bytes that are missing, and a browser makes only a few calls at once.
    if (missing > 0 && end === size && (await this.read({ before: 1 })).size === size) return;
    this.append(await this.read({ from: end }));
  }

  /** Says so if the log's job wrote more than has arrived. @param {string} noun */
  shortfall(noun) {
    const missing = this.last?.missing ?? 0;
    const text = `This ${noun} is incomplete. Its executor has not sent the last ${bytes(missing)}.`;
    return missing > 0 && h("p.notice.attention", { role: "status" }, icon("warning"), text);
  }
}

/** A log from its start, and a button for more. @param {Source} source @param {string} noun What it is. */
export function fromStart(source, noun) {
  const step = async (/** @type {Pages} */ pages) => {
    if (pages.load >= pages.allowance && pages.behind) return 60_000;
    await pages.readOn();
    // A log travels apart from its job's result, and may come later.
    return pages.behind ? 0 : pages.last?.size ? 5000 : 1000;
  };
  const pages = keep(JSON.stringify(source), (signal) => new Pages(source, signal, step));
  const onclick = () => {
    pages.allowance = pages.load + 1;
    pages.poller.wake();
  };
  return {
    /** Changes when the lines do. */
    stamp: pages.last && `${pages.last.end} ${pages.last.size}`,
    lines: () => [...pages.windows.flatMap((window) => window.lines), ...(pages.last?.unfinished ?? [])],
    error: pages.poller.error,
    shortfall: pages.shortfall(noun),
    more: pages.behind > 0 && h("button.more", { onclick }, `Show more: ${bytes(pages.behind)} left`),
  };
}

/** A job's output. Its end stays in view, unless the viewer scrolls up. */
class Tail {
  isAtEnd = true;
  isLive = true;
  #wantsEarlier = false;
  /** @type {WeakMap<LogWindow, View>} */
  #views = new WeakMap();

  /** @param {Source} source @param {AbortSignal} signal */
  constructor(source, signal) {
    this.isRendered = source.agentKind !== undefined;
    this.pages = new Pages(source, signal, (pages) => this.#step(pages));
  }

  /** @param {Pages} pages */
  async #step(pages) {
    if (this.#wantsEarlier) {
      pages.windows.unshift(await pages.read({ before: pages.start }));
      [this.#wantsEarlier, pages.allowance] = [false, pages.load + 1];
    } else if (!pages.last?.size || (this.isAtEnd && pages.behind > BYTES)) {
      const window = await pages.read("end");
      pages.windows = [];
      pages.append(window);
    } else if (this.isAtEnd || pages.load < pages.allowance + 2) {
      await pages.readOn();
      while (this.isAtEnd && pages.load > pages.allowance && pages.windows.length > 1) pages.windows.shift();
      if (pages.behind) return 50;
    }
    return this.isLive ? 500 : 3000;
  }

  /** @param {string[]} lines */
  #lines(lines) {
    // As `retake_agents::Renderer` begins them.
    const kinds = new Map(
      this.isRendered
        ? [
            ["> ", "call"],
            ["! ", "bad"],
            ["· ", "quiet"],
            ["  ", "quiet"],
          ]
        : [],
    );
    return lines.map((line) => h("div", { class: kinds.get(line.slice(0, 2)) }, line.replace(/\r$/, "")));
  }

  /** @param {LogWindow} window */
  #window(window) {
    const view = this.#views.get(window) ?? h("div", { key: window.start }, this.#lines(window.lines));
    this.#views.set(window, view);
    return view;
  }

  view() {
    const { windows, last, start, poller } = this.pages;
    if (!last || (!last.size && poller.error)) return pending(poller.error);
    if (!last.size) return empty(this.isLive ? "Nothing has been printed yet" : "Nothing was printed");
    const onclick = () => {
      this.#wantsEarlier = true;
      poller.wake();
    };
    const onscroll = (/** @type {{ target: HTMLElement }} */ event) => {
      this.isAtEnd = event.target.scrollTop > -20;
    };
    const content = [
      start > 0 && h("button.more", { key: "more", onclick }, `Show earlier: ${bytes(start)} left`),
      windows.map((window) => this.#window(window)),
      h("div", { key: "unfinished" }, this.#lines(last.unfinished)),
      poller.error && h("div.bad", {}, poller.error),
    ];
    return h(
      "div.terminal",
      { tabindex: 0, role: "region", "aria-label": "Output", onscroll },
      h("div", {}, content),
    );
  }
}

/** The chosen job, or else the last that is preferred, with a way to choose another.
 * @param {Job[]} jobs @param {(job: Job) => boolean} isPreferred */
function chooseJob(jobs, isPreferred) {
  const job = jobs.find((it) => `${it.id}` === param("job")) ?? jobs.findLast(isPreferred) ?? jobs.at(-1);
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ event) =>
    adjust(here({ job: event.target.value }));
  const drawn = (/** @type {HTMLSelectElement} */ select) => {
    if (select.value !== `${job?.id}`) select.value = `${job?.id}`;
  };
  const options = jobs.map((it) =>
    h("option", { key: it.id, value: it.id }, `${jobName(it)} (job ${it.id})`),
  );
  return { job, chooser: h("select", { "aria-label": "Job", onchange, drawn }, options) };
}

/** @param {Run} run @param {Job} job @param {Child} chooser */
function output(run, job, chooser) {
  const isStructured = ![undefined, "AGENT_KIND_COMMAND"].includes(job.agentKind);
  const raw = keep("raw", () => ({ isOn: false }));
  const agentKind = isStructured && !raw.isOn ? job.agentKind : undefined;
  const source = { runId: run.id, jobId: job.id, stream: "LOG_STREAM_OUTPUT", agentKind };
  const key = JSON.stringify(source);
  const tail = keep(key, (signal) => new Tail(source, signal));
  tail.isLive = !job.endTime;
  const onclick = () => {
    raw.isOn = !raw.isOn;
    redraw();
  };
  const size = tail.pages.last?.size;
  return [
    h(
      "div.tools",
      {},
      chooser,
      isStructured && h("button.toggle", { "aria-pressed": raw.isOn, onclick }, "Raw"),
      facts(tail.isLive && h("span.busy", {}, "Live"), size && bytes(size)),
    ),
    job.failure?.message && h("p.prose.error", {}, job.failure.message),
    tail.pages.shortfall("output"),
    h("div.fill", { key }, tail.view()),
  ];
}

/** @param {Job} job */
function isBuild(job) {
  return job.phase === "PHASE_BUILD";
}

/** @param {Attempt} attempt */
export function logTab({ run, position, task }) {
  const { job, chooser } = chooseJob(jobsOf(position, task), isBuild);
  return job ? output(run, job, chooser) : empty("No job has run yet");
}

/** @param {Attempt} attempt */
export function checksTab({ run, position, task }) {
  const jobs = jobsOf(position, task).filter((job) => ["PHASE_CHECK", "PHASE_LAND"].includes(job.phase));
  const telling = task.rejection?.cause === "REJECTION_CAUSE_MERGED_CHECK" ? "PHASE_LAND" : "PHASE_CHECK";
  const { job, chooser } = chooseJob(jobs, (it) => it.phase === telling);
  return job ? output(run, job, chooser) : empty("No check has run on this attempt");
}

/** @param {Attempt} attempt */
export function promptTab({ run, task }) {
  const { job, chooser } = chooseJob(task.jobs?.filter((it) => it.agentKind) ?? [], isBuild);
  const given = job && fromStart({ runId: run.id, jobId: job.id, stream: "LOG_STREAM_PROMPT" }, "prompt");
  if (!given)
    return task.prompt
      ? [h("h3", {}, "The task's prompt"), h("pre.box", {}, task.prompt)]
      : empty("This task has no prompt");
  const isUnstarted = given.stamp && !given.error;
  const text = given.lines().join("\n") || (isUnstarted && "Its agent has not been started.");
  return [
    h("div.tools", {}, chooser),
    given.shortfall,
    text ? h("pre.box", {}, text) : pending(given.error),
    given.more,
  ];
}
