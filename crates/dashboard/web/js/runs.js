// The runs, and first of all those that need a person.

import { call, live } from "./api.js";
import { h, keep, redraw } from "./dom.js";
import { fleet, missingExecutor } from "./executors.js";
import { pauseNotices, slotsFigure } from "./fleet.js";
import { badge, choices, empty, facts, figure, icon, labelTags, meter, pending, searchBox } from "./parts.js";
import { adjust, here, param, runLink } from "./route.js";
import { pullSummary } from "./run/pulls.js";
import { caller } from "./session.js";
import { ago, capital, cost, count, date, elapsed, grouped, plea, runStatus, taskStatus } from "./words.js";

const STATES = ["running", "waiting", "completed", "failed", "cancelled"];
const PAGE = 100;
const MAX_RUNS = 1000;
/** So many runs that need a person say what for, each for so many tasks. */
const MAX_PLEADING = 12;
const MAX_PLEAS = 4;
/** A search is sent once its words have stood still for so many milliseconds. */
const TYPING = 150;
const DAY = 24 * 3600 * 1000;

/** @param {string} key @param {{ pageSize: number } & Record<string, unknown>} filter */
function list(key, filter) {
  const every = filter.pageSize > PAGE || filter.search ? 10_000 : 2000;
  return live(`runs ${key}`, (signal) => call("ListRuns", filter, signal), every, filter.pageSize);
}

/** The words in the address, or while the viewer is typing, those from before. */
function searchWords() {
  const words = keep("search", () => ({ settled: param("q"), typed: param("q"), timer: 0 }));
  if (words.typed !== param("q")) {
    words.typed = param("q");
    clearTimeout(words.timer);
    words.timer = setTimeout(() => {
      words.settled = words.typed;
      redraw();
    }, TYPING);
  }
  return words.settled;
}

/** @param {Run} run */
function runRow(run) {
  const status = runStatus(run);
  const { positions = 0, completedPositions = 0, skippedPositions = 0 } = run.progress ?? {};
  const trouble = run.reason ?? missingExecutor(run);
  const about = facts(
    h("code", {}, run.id),
    run.namespace !== "default" && run.namespace,
    run.creator,
    skippedPositions > 0 && `${grouped(skippedPositions)} skipped`,
    pullSummary(run),
    run.notifyError && h("span.attention", { title: run.notifyError }, "a notice has not arrived"),
  );
  return h(
    "a.run-row",
    { href: runLink(run.id) },
    h(
      "span.what",
      {},
      h("strong", {}, run.title ?? run.id),
      h("span.about", {}, about, labelTags(run)),
      trouble && h("span.reason", {}, trouble),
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
  const { value } = live(`pleas ${run.id}`, load, 60_000, run.version);
  const waiting = ["WAITING", "FAILED"].flatMap((state) =>
    (value?.run.tasks ?? []).filter((task) => task.state === `TASK_STATE_${state}`),
  );
  const rest = waiting.length - MAX_PLEAS;
  return [
    waiting.slice(0, MAX_PLEAS).map((task) => pleaRow(task, runLink(run.id, { task: task.path }))),
    value?.nextPageToken
      ? morePleas(run, "This run is large: open it to see all that it asks")
      : rest > 0 && morePleas(run, `and ${grouped(rest)} more`),
  ];
}

/** @param {Run} run @param {string} text */
export function morePleas(run, text) {
  return h("a.plea.quiet", { href: runLink(run.id, { only: "stuck" }) }, h("span", {}, text));
}

/** @param {Replies["ListRuns"]} waiting */
function needsYou({ runs, nextPageToken }) {
  const item = (/** @type {Run} */ run, /** @type {number} */ index) =>
    h(
      "li.card.needy",
      { key: run.id },
      runRow(run),
      index < MAX_PLEADING ? pleas(run) : morePleas(run, "Open it to see what it asks"),
    );
  return (
    runs &&
    h(
      "section",
      {},
      h("h2", {}, "Needs you"),
      h("ul.stack", {}, runs.map(item)),
      nextPageToken &&
        h("p.quiet", {}, "Older runs need you too: `retake list --needs-person` has them all."),
    )
  );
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
  const box = searchBox("Title, id, repository or label", param("q"), (q) => adjust(here({ q })));
  return h("div.tools", {}, h("h2", {}, "All runs"), choices("State", links), box);
}

function allRuns() {
  const state = STATES.find((it) => it === param("state")) ?? "";
  const filter = { search: searchWords(), states: state ? [`RUN_STATE_${state.toUpperCase()}`] : [] };
  const pageSize = Math.min(MAX_RUNS, Math.max(PAGE, parseInt(param("shown")) || 0));
  const { value, error } = list(JSON.stringify(filter), { ...filter, pageSize });
  const runs = value?.runs ?? [];
  const none =
    state || param("q")
      ? empty("No run matches")
      : empty("No runs yet", "Try ", h("code", {}, "retake demo"), ", which needs no key.");
  const rows = h(
    "ul.rows",
    {},
    runs.map((run) => h("li", { key: run.id }, runRow(run))),
  );
  const onclick = () => adjust(here({ shown: Math.min(MAX_RUNS, pageSize * 4) }));
  const more =
    pageSize < MAX_RUNS
      ? h("button.more", { onclick }, "Show older runs")
      : h("p.quiet", {}, "These are the newest. Search, or choose a state, to reach older ones.");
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
    h(
      "div.tools",
      {},
      h("h1", {}, "Runs"),
      caller() && !caller()?.readOnly && h("a.button.primary", { href: "/new" }, "New run"),
    ),
    lastDay(waiting, machines && (machines.executors ?? [])),
    pauseNotices(machines?.pauses),
    needsYou(waiting ?? {}),
    allRuns(),
  );
}
