// One run: how it stands, its tree or its timeline, and the chosen attempt.

import { actionButton, actionDialog } from "../attempt/dialog.js";
import { allows } from "../attempt/actions.js";
import { attemptPanel, isWide } from "../attempt/panel.js";
import { standingWarnings } from "../attempt/warnings.js";
import { derived, h, keep, visible } from "../dom.js";
import { missingExecutor } from "../executors.js";
import {
  badge,
  choices,
  empty,
  facts,
  figure,
  icon,
  labelTags,
  meter,
  notice,
  pending,
  searchBox,
} from "../parts.js";
import { adjust, here, param, runLink } from "../route.js";
import { morePleas, pleaRow } from "../runs.js";
import {
  capital,
  cost,
  count,
  date,
  elapsed,
  grouped,
  hasEnded,
  isInBatch,
  runStatus,
  short,
  status,
  tokens,
} from "../words.js";
import { RunModel } from "./model.js";
import { origins, pullRequests } from "./pulls.js";
import { Timeline } from "./timeline.js";
import { columns, positionLink, summaryCells, Tree } from "./tree.js";

/** @import { Position } from "./model.js" */

const MAX_PLEAS = 3;
/** As in run.css: the attempt is then below the tree, not beside it. */
const narrow = matchMedia("(max-width: 1000px)");

/** @param {Map<string, Position>} positions */
function survey(positions) {
  const tasks = [...positions.values()].map((position) => position.current);
  const having = (/** @type {string} */ state) =>
    tasks.filter((task) => task.state === `TASK_STATE_${state}`);
  const [waiting, failed] = [having("WAITING"), having("FAILED")];
  /** @type {[Tone, number][]} */
  const shares = [
    ["busy", having("RUNNING").length + tasks.filter(isInBatch).length],
    ["attention", waiting.length],
    ["bad", failed.length],
  ];
  return { shares, stuck: [...waiting, ...failed] };
}

/** Leads to the root's overview, which lists them. @param {Position} top */
function warningsLink(top) {
  const { length } = standingWarnings(top);
  const href = here({ task: ".", attempt: undefined, tab: undefined, job: undefined });
  return length > 0 && h("a", { href }, badge(status("attention", "warning", count(length, "warning"))));
}

/** @param {Run} run @param {Position | undefined} top */
function heading(run, top) {
  const root = top?.current;
  const repo = run.repo?.replace(/\/+$/, "").split("/").at(-1);
  const about = facts(
    h("code", {}, run.id),
    repo && h("span", { title: run.repo }, repo),
    run.namespace !== "default" && run.namespace,
    run.creator && `by ${run.creator}`,
    run.checkOnly && "only checks the base",
    run.afterRunId && ["after ", h("a", { href: runLink(run.afterRunId) }, h("code", {}, run.afterRunId))],
    ...origins(run),
    run.earlierBaseCommits && ["updated onto ", h("code", { title: run.baseCommit }, short(run.baseCommit))],
    run.branch && h("span.branch", {}, icon("branch"), h("code", {}, run.branch)),
  );
  const action = /** @type {const} */ (["cancel", "retry"]).find((name) => root && allows(root, name));
  return h(
    "div.heading",
    {},
    h("div.headline", {}, h("h1", {}, run.title), badge(runStatus(run)), top && warningsLink(top)),
    h(
      "div.about",
      {},
      about,
      labelTags(run),
      root && action && actionButton({ name: action, label: `${capital(action)} run`, run, task: root }),
    ),
  );
}

/** @param {Run} run @param {[Tone, number][]} shares */
function figures(run, shares) {
  const {
    positions = 0,
    completedPositions = 0,
    skippedPositions = 0,
    runningJobs = 0,
    readyJobs = 0,
    tasks = 0,
  } = run.progress ?? {};
  const done = `${grouped(completedPositions)} of ${grouped(positions)}`;
  return h(
    "dl.figures",
    {},
    figure(
      "Done",
      done,
      meter([["good", completedPositions], ...shares, ["quiet", skippedPositions]], positions),
    ),
    skippedPositions > 0 && figure("Skipped", grouped(skippedPositions)),
    hasEnded(run)
      ? figure("Extra attempts", tasks - positions, "")
      : figure("Running", count(runningJobs, "job"), `${readyJobs} queued`),
    figure("Cost", cost([run]) || "–", tokens(run.usage) || (run.usage ? "" : "none reported")),
    figure("Time", elapsed(run), date(run.createTime)),
  );
}

/** @param {Run} run @param {Task[]} stuck */
function stuckList(run, stuck) {
  if (stuck.length === 0) return run.reason && notice("bad", run.reason);
  const rest = stuck.length - MAX_PLEAS;
  return h(
    "nav.card.stuck",
    { "aria-label": "Tasks that need you" },
    stuck.slice(0, MAX_PLEAS).map((task) => pleaRow(task, positionLink(task))),
    rest > 0 && morePleas(run, `and ${grouped(rest)} more`),
  );
}

/** @param {Run} run @param {RunModel} model @param {Tree} tree @param {Position | undefined} chosen */
function tasksPane(run, model, tree, chosen) {
  const { positions } = model;
  const second = hasEnded(run) ? 0 : Math.floor(Date.now() / 1000);
  const timeline =
    param("view") === "timeline" &&
    derived("timeline", [positions, second], () => new Timeline(run, positions));
  const only = param("only") ? undefined : "unfinished";
  const tools = h(
    "div.tools",
    {},
    choices("View", [
      ["Tree", here({ view: undefined }), !timeline],
      ["Timeline", here({ view: "timeline" }), Boolean(timeline)],
    ]),
    h(
      "button.toggle",
      { "aria-pressed": !only, onclick: () => adjust(here({ only })) },
      param("only") === "stuck" ? "Need you" : "Unfinished",
    ),
    searchBox("Find", param("q"), (q) => adjust(here({ q }))),
  );
  return h(
    "section.card.tasks",
    { class: timeline ? "timed" : "", "aria-busy": !model.isWhole },
    tools,
    timeline ? [timeline.breakdown(), timeline.axis()] : columns(),
    tree.view(positions, chosen, timeline ? (position) => timeline.cells(position) : summaryCells),
  );
}

/** @param {Run} run @param {Tree} tree @param {Position | undefined} chosen @param {boolean} isWhole */
function attemptPane(run, tree, chosen, isWhole) {
  const shown = keep("shown", () => ({ path: "" }));
  const drawn = (/** @type {HTMLElement} */ pane) => {
    if (!chosen || shown.path === param("task")) return;
    shown.path = param("task");
    if (narrow.matches && shown.path && !tree.isWalked) pane.scrollIntoView();
  };
  const missing = isWhole ? empty("The run has no such task") : pending("");
  const props = { id: "attempt", tabindex: -1, "aria-label": "Attempt", drawn };
  return h("section.card.attempt", props, chosen ? attemptPanel(run, chosen) : missing);
}

/** The run that the address means. A prefix there, or `last`, gives way to its id. @param {string} name */
function modelOf(name) {
  const opened = keep("opened", () => ({ name, id: "" }));
  if (name !== opened.id) Object.assign(opened, { name, id: "" });
  const model = keep(`run ${opened.name}`, (signal) => new RunModel(opened.name, signal));
  opened.id = model.run?.id ?? "";
  if (opened.id && location.pathname !== runLink(opened.id)) adjust(runLink(opened.id) + location.search);
  return model;
}

/** @param {string} name */
export function runPage(name) {
  const model = modelOf(name);
  const { run, positions, poller } = model;
  if (!run || poller.isGone) {
    document.title = "Retake";
    return h("main.page", {}, pending(poller.error));
  }
  document.title = visible(`${run.needsPerson ? "● " : ""}${run.title} · Retake`);
  const { shares, stuck } = derived("survey", [positions], () => survey(positions));
  // Chosen once, so that the attempt does not change under someone who is reading it.
  const atFirst = keep(`first ${run.id} ${model.isWhole}`, () => stuck[0]?.path ?? ".");
  const path = param("task") || (param("view") === "timeline" ? "" : atFirst);
  const chosen = positions.get(path);
  const tree = keep(`tree ${run.id}`, () => new Tree());
  const [isAlone, stall] = [chosen && isWide(), missingExecutor(run)];
  return h(
    "main.run",
    { key: run.id },
    h("header", {}, heading(run, positions.get(".")), figures(run, shares)),
    poller.error && notice("bad", poller.error),
    pullRequests(run),
    stall && notice("attention", stall),
    run.notifyError && notice("attention", `A notice has not arrived: ${run.notifyError}`),
    h(
      "div.panes",
      { class: isAlone ? "wide" : "" },
      !isAlone && h("div.overall", {}, stuckList(run, stuck), tasksPane(run, model, tree, chosen)),
      path && attemptPane(run, tree, chosen, model.isWhole),
    ),
    actionDialog(),
  );
}
