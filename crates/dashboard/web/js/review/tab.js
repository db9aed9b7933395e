// An attempt's change, to be read and commented on.

import { actionButton } from "../attempt/dialog.js";
import { findingView, rulingOn, rulingView } from "../attempt/review.js";
import { derived, h, keep, redraw } from "../dom.js";
import { choices, downloadButton, empty, notice, pending, searchBox } from "../parts.js";
import { adjust, here, param } from "../route.js";
import { count, total } from "../words.js";
import { Change } from "./change.js";
import { Comments, spot } from "./comments.js";
import { amounts, fileView, pathText } from "./file.js";

/** @import { Attempt } from "../attempt/panel.js" */
/** @import { ChangedFile } from "./change.js" */
/** @import { Note } from "./file.js" */

const LAYOUT = "retake-layout";
/** So many files are listed before a person has to ask for more. */
const FILES = 2000;
/** The list comes first, and then so many files more in each frame, so that the page answers meanwhile. */
const FILES_A_FRAME = 60;
/** Two columns need more than this. */
const narrow = matchMedia("(max-width: 700px)");

/** The changes that an attempt has, of which the first is the usual one. @param {Attempt} attempt */
function scopes({ run, position, task }) {
  const isRun = !position.parent && task.id === position.current.id;
  // A round starts from what the one before has landed.
  const isLaterRound = position.attempts.some((it) => it.id < task.id && it.state === "TASK_STATE_COMPLETED");
  const hasOwn = !isRun || (Boolean(task.baseCommit) && task.baseCommit !== run.baseCommit);
  const all = [
    isRun && { name: "run", label: "Whole change", diff: {} },
    hasOwn && { name: "own", label: isLaterRound ? "This round" : "Whole change", diff: { taskId: task.id } },
    task.attempt > 1 &&
      position.attempts.at(task.attempt - 2)?.state !== "TASK_STATE_COMPLETED" && {
        name: "fix",
        label: `Since attempt ${task.attempt - 1}`,
        diff: { taskId: task.id, sinceAttemptBefore: true },
      },
  ];
  return all.filter((scope) => scope !== false);
}

/** What reviewers and people found in an attempt, by file. @param {Task} task */
function findingNotes(task) {
  const { evaluations = [], arbitration, rejection } = task;
  const byPerson = rejection?.cause === "REJECTION_CAUSE_PERSON" ? (rejection.findings ?? []) : [];
  const sources = [
    ...evaluations.map(({ evaluator, verdict }) => ({ name: evaluator, findings: verdict?.findings })),
    { name: "The arbiter", findings: arbitration?.findings },
    { name: byPerson[0]?.source, findings: byPerson },
  ];
  return sources.flatMap(({ name, findings = [] }) =>
    findings.map((finding) => {
      const ruling = rulingOn(task, finding);
      const view = h(
        "div.note",
        {},
        h("strong", {}, name),
        findingView(finding),
        ruling && rulingView(ruling),
      );
      return { file: finding.file?.replace(/^\.\//, "") ?? "", spot: spot(finding), view };
    }),
  );
}

/** @param {ChangedFile[]} files @param {Map<string, Note[]>} notes */
function fileIndex(files, notes) {
  const entry = (/** @type {ChangedFile} */ { summary, index }) => {
    const onclick = () => {
      const section = document.getElementById(`file-${index}`);
      section?.scrollIntoView();
      section?.querySelector("button")?.focus({ preventScroll: true });
    };
    const [path, said] = [pathText(summary.path), notes.get(summary.path)?.length];
    const name = h("span.name", {}, h("bdi", {}, path));
    return h(
      "button",
      { key: index, title: path, onclick },
      name,
      said && h("span.count", {}, said),
      amounts(summary),
    );
  };
  return h("nav.index", { "aria-label": "Files" }, files.map(entry));
}

/** @param {boolean} isSplit */
function layoutButton(isSplit) {
  const onclick = () => {
    localStorage.setItem(LAYOUT, isSplit ? "unified" : "split");
    redraw();
  };
  return !narrow.matches && h("button.toggle", { "aria-pressed": isSplit, onclick }, "Side by side");
}

/** @param {Attempt} attempt @param {Comments} comments */
function commentBar({ run, task }, comments) {
  const { length } = comments.findings();
  if (length === 0) return undefined;
  const button = actionButton({ name: "reject", label: "Reject", run, task }, "Send back");
  return h(
    "div.unsent.card",
    {},
    h("span", { role: "status" }, `${count(length, "comment")} not sent yet`),
    button,
  );
}

/** @param {Attempt} attempt @param {Change} change @param {ChangedFile[]} files @param {boolean} isSplit */
function filesView(attempt, change, files, isSplit) {
  const { run, task } = attempt;
  const drafts = new Comments(run, task);
  const comments = drafts.areTaken && change.commit === task.commit ? drafts : undefined;
  const own = comments?.current().map((it) => ({ file: it.file, spot: spot(it), view: comments.editor(it) }));
  const said = [...findingNotes(task), ...(own ?? [])];
  const notes = Map.groupBy(said, (note) => note.file);
  const extent = keep("files shown", () => ({ count: FILES, drawn: 0 }));
  const wanted = param("file").toLowerCase();
  const matching = files.filter((file) => file.summary.path.toLowerCase().includes(wanted));
  const shown = matching.slice(0, extent.count);
  if (extent.drawn < shown.length) {
    extent.drawn += FILES_A_FRAME;
    redraw();
  }
  const onclick = () => {
    extent.count += FILES;
    redraw();
  };
  const isElsewhere = (/** @type {{ file: string }} */ note) =>
    !files.some((it) => it.summary.path === note.file);
  const elsewhere = said.filter(isElsewhere).map((note) => note.view);
  const stamp = said.map((note) => note.file).join();
  return h(
    "div.change",
    {},
    derived("index", [files, wanted, extent.count, stamp], () => fileIndex(shown, notes)),
    h(
      "div.files",
      {},
      comments && h("p.quiet.hint", {}, "To comment on a line, click its number."),
      elsewhere.length > 0 &&
        h("section.elsewhere", { "aria-label": "Findings about no file here" }, elsewhere),
      shown
        .slice(0, extent.drawn)
        .map((file) => fileView(file, notes.get(file.summary.path) ?? [], { change, isSplit, comments })),
      matching.length === 0 && empty("No file matches"),
      matching.length > shown.length &&
        h("button.more", { onclick }, `Show more: ${count(matching.length - shown.length, "file")} left`),
      comments && commentBar(attempt, comments),
    ),
  );
}

/** @param {Attempt} attempt */
function nothing({ position, task }) {
  if (task.unchanged || task.state === "TASK_STATE_COMPLETED") return empty("No file was changed");
  if (task.state === "TASK_STATE_BLOCKED" && position.children.length)
    return empty("No subtask has landed yet");
  return empty(task.endTime ? "This attempt left no change" : "Nothing has been built yet");
}

/** @param {Attempt} attempt */
export function changesTab(attempt) {
  const { run, task } = attempt;
  const all = scopes(attempt);
  const scope = all.find((it) => it.name === param("diff")) ?? all[0];
  if (!run.repo || !scope) return empty("This run has no repository");
  const name = { runId: run.id, diff: scope.diff };
  const key = JSON.stringify([name, task.baseCommit, task.commit, run.baseCommit]);
  const change = keep(key, (signal) => new Change(name, signal));
  const { files, shortfall, poller } = change;
  const isSplit = localStorage.getItem(LAYOUT) === "split" && !narrow.matches;
  const sum = (/** @type {"addedLines" | "removedLines"} */ side) =>
    total(files?.map((file) => file.summary[side]) ?? []);
  const links = all.map(
    (it) => /** @type {[Child, string, boolean]} */ ([it.label, here({ diff: it.name }), it === scope]),
  );
  const tools = h(
    "div.tools",
    {},
    all.length > 1 && choices("Compared with", links),
    files?.length
      ? [
          h(
            "p.totals",
            {},
            h("strong", {}, count(files.length, "file")),
            amounts({ addedLines: sum("addedLines"), removedLines: sum("removedLines") }),
          ),
          searchBox("Filter files", param("file"), (file) => adjust(here({ file }))),
          layoutButton(isSplit),
          downloadButton("Download", `${run.id}-${scope.name}-${task.id}.patch`, () => change.download()),
        ]
      : undefined,
  );
  const isHalted = task.state === "TASK_STATE_FAILED" || task.state === "TASK_STATE_CANCELLED";
  const isUnfinished = task.phase === "PHASE_BUILD" && (!isHalted || task.jobs?.at(-1)?.failure);
  return [
    tools,
    scope.label === "This round" && h("p.quiet", {}, "It starts from what an earlier attempt has landed."),
    Boolean(files?.length) &&
      isUnfinished &&
      !task.rejection &&
      h("p.quiet", {}, "This is its work as last saved, which is not finished."),
    shortfall && notice("attention", `This change is incomplete: ${shortfall}`),
    files
      ? files.length
        ? filesView(attempt, change, files, isSplit)
        : !shortfall && nothing(attempt)
      : pending(poller.error),
  ];
}
