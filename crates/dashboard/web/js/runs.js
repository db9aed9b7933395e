// The runs, and first of all those that need a person.

import { call, live } from "./api.js";
import { h, keep, redraw } from "./dom.js";
import { fleet, pauseNotices, slotsFigure } from "./fleet.js";
import { badge, choices, empty, facts, figure, icon, meter, pending, searchBox } from "./parts.js";
import { adjust, here, param, runLink } from "./route.js";
import { ago, capital, cost, count, date, elapsed, plea, runStatus, taskStatus } from "./words.js";

const STATES = ["running", "waiting", "completed", "failed", "cancelled"];
const PAGE = 100;
const MAX_RUNS = 1000;
/** So many runs that need a person say what for, each for so many tasks. */
const MAX_PLEAS = 4;
const DAY = 24 * 3600 * 1000;

/** @param {string} key @param {{ pageSize: number } & Record<string, unknown>} filter */
function list(key, filter) {
  const every = filter.pageSize > PAGE ? 10_000 : 2000;
  return live(`runs ${key}`, (signal) => call("ListRuns", filter, signal), every, filter.pageSize);
}

/** `KEY=VALUE` asks the server for a label. Other words are looked for in the runs that it gave. */
function search() {
  const words = param("q").split(/\s+/).filter(Boolean);
  const pairs = words.map((word) => /^([^=]+)=(.+)$/.exec(word)?.slice(1));
  const plain = words.filter((_, index) => !pairs[index]).map((word) => word.toLowerCase());
  const matches = (/** @type {Run} */ run) => {
    const text = [run.id, run.title, run.repo, run.creator, run.namespace].join(" ").toLowerCase();
    return plain.every((word) => text.includes(word));
  };
  return { labels: Object.fromEntries(pairs.filter((pair) => pair !== undefined)), matches };
}

/** @param {Run} run */
function runRow(run) {
  const status = runStatus(run);
  const { positions = 0, completedPositions = 0, skippedPositions = 0 } = run.progress ?? {};
  const labels = Object.entries(run.labels ?? {}).map(([key, value]) => h("span.tag", {}, `${key}=${value}`));
  const about = facts(
    h("code", {}, run.id),
    run.namespace !== "default" && run.namespace,
    run.creator,
    skippedPositions > 0 && `${skippedPositions.toLocaleString("en")} skipped`,
    run.notifyError && h("span.attention", { title: run.notifyError }, "a notice has not arrived"),
  );
  return h(
    "a.run-row",
    { href: runLink(run.id) },
    h(
      "span.what",
      {},
      h("strong", {}, run.title ?? run.id),
      h("span.about", {}, about, labels),
      run.reason && h("span.reason", {}, run.reason),
    ),
    badge(status),
    h(
      "span.progress",
      {},
      meter(
        [
          ["good", completedPositions],
          ["quiet", skippedPositions],
        ],
        positions,
      ),
      `${completedPositions}/${positions}`,
    ),
    h("span.amount", { title: "Cost" }, cost([run]) || "–"),
    h("span.amount.quiet", { title: "Time taken" }, elapsed(run)),
    h("span.amount.quiet", { title: `Last change: ${date(run.updateTime)}` }, ago(run.updateTime)),
  );
}

/** A task that cannot go on without a person. @param {Task} task @param {string} href */
export function pleaRow(task, href) {
  const status = taskStatus(task);
  const content = [h("strong", {}, task.title), h("span", {}, plea(task))];
  return h(
    "a.plea",
    { href, key: task.id, class: status.tone },
    icon(status.icon, status.tone),
    content,
    icon("chevron"),
  );
}

/** @param {Run} run */
function pleas(run) {
  const load = (/** @type {AbortSignal} */ signal) => call("outline", { runId: run.id }, signal);
  const tasks = live(`pleas ${run.id}`, load, 60_000, run.version).value?.run.tasks ?? [];
  const waiting = ["WAITING", "FAILED"].flatMap((state) =>
    tasks.filter((task) => task.state === `TASK_STATE_${state}`),
  );
  return waiting.slice(0, MAX_PLEAS).map((task) => pleaRow(task, runLink(run.id, { task: task.path })));
}

/** @param {Run[]} runs */
function needsYou(runs) {
  const item = (/** @type {Run} */ run, /** @type {number} */ index) =>
    h("li.card.needy", { key: run.id }, runRow(run), index < MAX_PLEAS && pleas(run));
  return runs.length > 0 && h("section", {}, h("h2", {}, "Needs you"), h("ul.stack", {}, runs.map(item)));
}

/** @param {Replies["ListRuns"] | undefined} waiting @param {Executor[] | undefined} executors */
function lastDay(waiting, executors) {
  const day = list("today", { minUpdateTime: new Date(Date.now() - DAY), pageSize: MAX_RUNS }).value;
  const runs = day?.runs ?? [];
  const having = (/** @type {string} */ state) =>
    runs.filter((run) => run.state === `RUN_STATE_${state}`).length;
  const period = day?.nextPageToken ? `of the last ${count(runs.length, "run")}` : "in the last 24 hours";
  const needy = `${waiting?.runs?.length ?? 0}${waiting?.nextPageToken ? "+" : ""}`;
  return h(
    "dl.figures.card",
    {},
    figure("Need you", waiting ? needy : "–", "a question or an approval"),
    figure("Completed", day ? having("COMPLETED") : "–", period),
    figure("Failed", day ? having("FAILED") : "–", period),
    figure("Cost", cost(runs) || "–", "of runs active in that time"),
    executors && slotsFigure(executors),
  );
}

/** @param {string} state */
function filters(state) {
  const links = ["", ...STATES].map(
    (it) =>
      /** @type {[Child, string, boolean]} */ ([capital(it || "all"), here({ state: it }), it === state]),
  );
  const box = searchBox("Title, id or label=value", param("q"), (q) => adjust(here({ q })));
  return h("div.tools", {}, h("h2", {}, "All runs"), choices("State", links), box);
}

function allRuns() {
  const state = STATES.find((it) => it === param("state")) ?? "";
  const { labels, matches } = search();
  const filter = { labels, states: state ? [`RUN_STATE_${state.toUpperCase()}`] : [] };
  const extent = keep("extent", () => ({ pageSize: PAGE }));
  const { value, error } = list(JSON.stringify(filter), { ...filter, ...extent });
  const runs = value?.runs?.filter(matches) ?? [];
  const none =
    state || param("q")
      ? empty("No run matches")
      : empty("No runs yet", "Try ", h("code", {}, "retake demo"), ", which needs no key.");
  const rows = h(
    "ul.rows",
    {},
    runs.map((run) => h("li", { key: run.id }, runRow(run))),
  );
  const onclick = () => {
    extent.pageSize = Math.min(MAX_RUNS, extent.pageSize * 4);
    redraw();
  };
  const more =
    extent.pageSize < MAX_RUNS
      ? h("button.more", { onclick }, "Show older runs")
      : h("p.quiet", {}, "These are the newest. Choose a state or a label to reach older ones.");
  const content = !value || error ? pending(error) : runs.length ? rows : none;
  return h("section", {}, filters(state), h("div.card", {}, content), value?.nextPageToken && more);
}

export function runsPage() {
  const waiting = list("waiting", { needsPerson: true, pageSize: PAGE }).value;
  const machines = fleet().value;
  document.title = `${waiting?.runs ? `(${waiting.runs.length}) ` : ""}Runs · Retake`;
  return h(
    "main.page",
    {},
    h("h1", {}, "Runs"),
    lastDay(waiting, machines && (machines.executors ?? [])),
    pauseNotices(machines?.pauses),
    needsYou(waiting?.runs ?? []),
    allRuns(),
  );
}
