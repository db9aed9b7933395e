// A job's output, which opens at its end and follows it, and the texts that are read from their start.

import { Brush } from "../ansi.js";
import { call, live, logFile, Poller } from "../api.js";
import { h, keep, redraw } from "../dom.js";
import { submitted } from "../forms.js";
import { choices, downloadButton, empty, facts, icon, notice, pending } from "../parts.js";
import { adjust, here, param } from "../route.js";
import { jobsOf } from "../run/model.js";
import { bytes, count, jobName } from "../words.js";

/** @import { Attempt } from "./panel.js" */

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

  /** @param {LogSource} source @param {AbortSignal} signal @param {(pages: Pages) => Promise<number>} step */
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
    return missing > 0 && notice("attention", text);
  }
}

/** As `retake_agents::Renderer` begins them. */
const LINE_KINDS = new Map([
  ["> ", "call"],
  ["! ", "bad"],
  ["· ", "quiet"],
  ["  ", "quiet"],
]);

/** A log that is read from some byte on, or else from its end, which then stays in view. */
class LogReader {
  isAtEnd = true;
  isLive = true;
  #wantsEarlier = false;
  /** @type {WeakMap<LogWindow, View>} */
  #views = new WeakMap();

  /** @param {LogSource} source @param {number | undefined} from @param {AbortSignal} signal */
  constructor(source, from, signal) {
    this.isRendered = source.agentKind !== undefined;
    this.from = from;
    this.pages = new Pages(source, signal, (pages) => this.#step(pages));
  }

  /** @param {Pages} pages */
  async #step(pages) {
    const { from } = this;
    if (this.#wantsEarlier) {
      pages.windows.unshift(await pages.read({ before: pages.start }));
      [this.#wantsEarlier, pages.allowance] = [false, pages.load + 1];
    } else if (from === undefined) return this.#follow(pages);
    else if (!pages.last) {
      const [window, before] = await Promise.all([
        pages.read({ from }),
        from > 0 && pages.read({ before: from }),
      ]);
      if (before) pages.append(before);
      pages.append(window);
    } else if (pages.load < pages.allowance || !pages.behind) await pages.readOn();
    return pages.behind && pages.load < pages.allowance ? 0 : this.#pause;
  }

  /** @param {Pages} pages */
  async #follow(pages) {
    if (!pages.last?.size || (this.isAtEnd && pages.behind > BYTES)) {
      const window = await pages.read("end");
      pages.windows = [];
      pages.append(window);
    } else if (this.isAtEnd || pages.load < pages.allowance + 2) {
      await pages.readOn();
      while (this.isAtEnd && pages.load > pages.allowance && pages.windows.length > 1) pages.windows.shift();
      if (pages.behind) return 50;
    }
    return this.#pause;
  }

  /** A log travels apart from its job's result, and may come later. */
  get #pause() {
    return this.isLive || !this.pages.last?.size ? 500 : 3000;
  }

  /** @param {string[]} lines */
  #lines(lines) {
    const brush = new Brush();
    const kind = (/** @type {string} */ line) => this.isRendered && LINE_KINDS.get(line.slice(0, 2));
    return lines.map((line) => h("div", { class: kind(line) }, brush.paint(line.replace(/\r$/, ""))));
  }

  /** @param {LogWindow} window */
  #window(window) {
    const born = (/** @type {HTMLElement} */ element) =>
      element.closest(".terminal")?.scrollTo({ top: element.offsetTop - 80 });
    const sought = window.start === this.from && window.start > 0 && { class: "sought", born };
    const view =
      this.#views.get(window) ?? h("div", { key: window.start, ...sought }, this.#lines(window.lines));
    this.#views.set(window, view);
    return view;
  }

  text() {
    const { windows, last } = this.pages;
    return [...windows.flatMap((window) => window.lines), ...(last?.unfinished ?? [])].join("\n");
  }

  moreButton() {
    const { pages } = this;
    const onclick = () => {
      pages.allowance = pages.load + 1;
      pages.poller.wake();
    };
    const isHeld = this.from !== undefined && pages.behind > 0;
    return isHeld && h("button.more", { key: "later", onclick }, `Show more: ${bytes(pages.behind)} left`);
  }

  view() {
    const { windows, last, start, poller } = this.pages;
    if (!last || poller.isGone || (!last.size && poller.error)) return pending(poller.error);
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
      this.moreButton(),
      poller.error && h("div.bad", {}, poller.error),
    ];
    const props = { class: this.from === undefined && "following", tabindex: 0, role: "region", onscroll };
    return h("div.terminal", { ...props, "aria-label": "Output" }, h("div", {}, content));
  }
}

/** The lines of the whole log that have the words in the address. @param {LogSource} source */
function matches(source) {
  const text = param("find");
  if (!text) return undefined;
  const load = (/** @type {AbortSignal} */ signal) => call("log-search", { ...source, text }, signal);
  const { value, error } = live(`find ${text} ${JSON.stringify(source)}`, load, 30_000);
  if (!value) return pending(error);
  const link = (/** @type {(typeof value.matches)[number]} */ { start, text }) =>
    h("a", { href: here({ at: start }), "aria-current": `${start}` === param("at") }, text);
  const found = count(value.matches.length, "line");
  return [
    h("p.quiet", { role: "status" }, value.hasMore ? `The first ${found} that match` : `${found} found`),
    value.matches.length > 0 &&
      h("nav.box.matches", { "aria-label": "Lines that match" }, value.matches.map(link)),
  ];
}

function findBox() {
  const label = "Find in the log";
  const input = h("input", {
    type: "search",
    name: "find",
    placeholder: label,
    "aria-label": label,
    value: param("find"),
  });
  const onsubmit = submitted(({ find }) => adjust(here({ find })));
  const oninput = (/** @type {{ target: HTMLInputElement }} */ event) =>
    event.target.value || adjust(here({ find: undefined }));
  return h("form.search", { onsubmit, oninput }, icon("search"), input);
}

/** The chosen job, or else the last that is preferred, with a way to choose another.
 * @param {Job[]} jobs @param {(job: Job) => boolean} isPreferred */
function chooseJob(jobs, isPreferred) {
  const job = jobs.find((it) => `${it.id}` === param("job")) ?? jobs.findLast(isPreferred) ?? jobs.at(-1);
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ event) =>
    adjust(here({ job: event.target.value, at: undefined }));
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
  const from = /^\d+$/.test(param("at")) ? Number(param("at")) : undefined;
  const key = JSON.stringify([source, from]);
  const reader = keep(key, (signal) => new LogReader(source, from, signal));
  reader.isLive = !job.endTime;
  const onclick = () => {
    raw.isOn = !raw.isOn;
    redraw();
  };
  const size = reader.pages.last?.size;
  return [
    h(
      "div.tools",
      {},
      chooser,
      isStructured && h("button.toggle", { "aria-pressed": raw.isOn, onclick }, "Raw"),
      facts(reader.isLive && h("span.busy", {}, "Live"), size && bytes(size)),
    ),
    h(
      "div.tools",
      {},
      choices("Open at", [
        ["Start", here({ at: 0 }), from === 0],
        ["End", here({ at: undefined }), from === undefined],
      ]),
      findBox(),
      downloadButton("Download", `${run.id}-job-${job.id}.log`, () => logFile(source)),
    ),
    job.failure?.message && h("p.prose.error", {}, job.failure.message),
    reader.pages.shortfall("output"),
    matches(source),
    h("div.fill", { key }, reader.view()),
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
  if (!job)
    return task.prompt
      ? [h("h3", {}, "The task's prompt"), h("pre.box", {}, task.prompt)]
      : empty("This task has no prompt");
  const source = { runId: run.id, jobId: job.id, stream: "LOG_STREAM_PROMPT" };
  const reader = keep(JSON.stringify(source), (signal) => new LogReader(source, 0, signal));
  reader.isLive = false;
  const { last, poller } = reader.pages;
  const text = reader.text() || (last && !poller.error && "Its agent has not been started.");
  return [
    h("div.tools", {}, chooser),
    reader.pages.shortfall("prompt"),
    text ? h("pre.box", {}, text) : pending(poller.error),
    reader.moreButton(),
  ];
}
