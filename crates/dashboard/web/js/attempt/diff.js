// An attempt's change, from the patches that its builds stored.

import { h, keep } from "../dom.js";
import { choices, empty, icon, pending } from "../parts.js";
import { here, param } from "../route.js";
import { subtree } from "../run/model.js";
import { count } from "../words.js";
import { fromStart } from "./log.js";

/** @import { Attempt } from "./panel.js" */
/** @typedef {{ name: string, note: string, added: number, removed: number, rows: View[] }} File */

/** So many subtasks' patches stand in for a roll-up's. */
const MAX_PARTS = 12;
/** @type {Record<string, string>} */
const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** Undoes git's quoting of an unusual name. @param {string} name */
function unquote(name) {
  if (!name.startsWith('"')) return name.replace(/\t$/, "");
  const decode = (/** @type {string} */ octets) =>
    new TextDecoder().decode(Uint8Array.from(octets.split("\\").slice(1), (octet) => parseInt(octet, 8)));
  return name
    .slice(1, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octets, one) =>
      octets ? decode(octets) : (ESCAPES[one] ?? one),
    );
}

/** @param {string} kind @param {Child} before @param {Child} after @param {string} text */
function row(kind, before, after, text) {
  const spaced = kind === "hunk" ? text : `${text.charAt(0)} ${text.slice(1)}`;
  return h("div.line", { class: kind }, h("span", {}, before), h("span", {}, after), h("span", {}, spaced));
}

/** Takes in a line that comes before a file's first hunk. @param {File} file @param {string} line */
function readHeader(file, line) {
  const [, word = "", rest = ""] =
    /^(---|\+\+\+|rename from|rename to|new file mode|deleted file mode|index|similarity) (.*)/s.exec(line) ??
    [];
  if (word === "rename to") file.name = unquote(rest);
  else if (word === "rename from") file.note = `was ${unquote(rest)}`;
  else if (word === "new file mode")
    file.note = { 100755: "new, executable", 120000: "new link" }[rest] ?? "new";
  else if (word === "deleted file mode") file.note = "deleted";
  else if (!word) file.rows.push(row("hunk", "", "", line));
}

/** @param {string[]} lines */
function parse(lines) {
  /** @type {File[]} */
  const files = [];
  let [before, after, isInHunk] = [0, 0, false];
  for (const line of lines) {
    const file = files.at(-1);
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (!file || line.startsWith("diff --git ")) {
      // Both names are the same, unless a later line says that it was renamed.
      const names = line.replace("diff --git ", "");
      const name = names === line ? line : unquote(names.slice((names.length + 1) / 2)).slice(2);
      files.push({ name, note: "", added: 0, removed: 0, rows: [] });
      isInHunk = false;
    } else if (hunk) {
      [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      file.rows.push(row("hunk", "", "", line));
    } else if (!isInHunk) readHeader(file, line);
    else if (line.startsWith("+")) {
      file.added++;
      file.rows.push(row("added", "", after++, line));
    } else if (line.startsWith("-")) {
      file.removed++;
      file.rows.push(row("removed", before++, "", line));
    } else file.rows.push(/^( |$)/.test(line) ? row("", before++, after++, line) : row("hunk", "", "", line));
  }
  return files;
}

/** @param {File} file */
function fileView({ name, note, added, removed, rows }) {
  const amounts = [
    added > 0 && h("span.good", {}, `+${added}`),
    removed > 0 && h("span.bad", {}, `−${removed}`),
  ];
  const summary = h("summary", {}, icon("chevron"), h("code", {}, name), h("span.quiet", {}, note), amounts);
  return h("details.box.file", { open: true }, summary, h("div.lines", {}, rows));
}

/** @param {Run} run @param {Job} job @param {string} stream @param {string} ifEmpty */
function patch(run, job, stream, ifEmpty) {
  const log = fromStart({ runId: run.id, jobId: job.id, stream }, "patch");
  if (!log.stamp) return pending(log.error);
  const files = keep(`patch ${run.id} ${job.id} ${stream} ${log.stamp}`, () =>
    parse(log.lines()).map(fileView),
  );
  return [log.shortfall, files.length ? files : empty(ifEmpty), log.more];
}

/** Those that gave a commit. @param {Task} task */
function builds(task) {
  return task.jobs?.filter((job) => job.phase === "PHASE_BUILD" && job.endTime && !job.failure) ?? [];
}

/** The patch of its last build. @param {Run} run @param {Task} task */
function whole(run, task) {
  const ifEmpty = task.unchanged ? "No file was changed" : "Its patch has not arrived from its executor";
  return builds(task)
    .slice(-1)
    .map((job) => patch(run, job, "LOG_STREAM_DIFF", ifEmpty));
}

/** A roll-up that has not built on its subtasks has no patch that holds them. @param {Attempt} attempt */
function ofSubtasks({ run, position, task }) {
  const landed = subtree(position).filter(
    (it) =>
      it !== position && it.current.state === "TASK_STATE_COMPLETED" && (task.skipped || !it.current.skipped),
  );
  // An attempt that only takes in added subtasks has no build, and leaves the one before standing.
  const hasPatch = (/** @type {Task} */ it) => it.state === "TASK_STATE_COMPLETED" && builds(it).length > 0;
  const built = landed.flatMap((it) => it.attempts.findLast(hasPatch) ?? []);
  if (built.length === 0) {
    if (position.children.length) return empty("No subtask has landed yet");
    return empty(task.endTime ? "Nothing was built in this attempt" : "Nothing has been built yet");
  }
  const parts = built.slice(0, MAX_PARTS).map((it) => {
    const title = h("h3", {}, h("a", { href: here({ task: it.path, attempt: undefined }) }, it.title));
    return h("section", { key: it.id }, title, whole(run, it));
  });
  const which = `${built.length > MAX_PARTS ? `The first ${MAX_PARTS} of ` : ""}${count(built.length, "landed subtask")}`;
  return [
    h(
      "p.quiet",
      {},
      `${which}, each as it was built. For the merged change: `,
      h("code", {}, `retake diff ${run.id} ${task.path}`),
    ),
    parts,
  ];
}

/** @param {Attempt} attempt */
export function changesTab(attempt) {
  const { run, task } = attempt;
  if (!run.repo) return empty("This run has no repository");
  const [jobs, isFix] = [builds(task), task.attempt > 1];
  if (jobs.length === 0 || task.state === "TASK_STATE_BLOCKED") return ofSubtasks(attempt);
  const isSince = isFix && param("diff") === "fix";
  const chooser = choices("Compared with", [
    ["Whole change", here({ diff: undefined }), !isSince],
    [`Since attempt ${task.attempt - 1}`, here({ diff: "fix" }), isSince],
  ]);
  const turn = (/** @type {Job} */ job, /** @type {number} */ index) => {
    const title = jobs.length > 1 && h("h3", {}, `Turn ${index + 1}`);
    return h(
      "section",
      { key: job.id },
      title,
      patch(run, job, "LOG_STREAM_FIX_DIFF", "No file was changed"),
    );
  };
  return [
    isFix && h("div.tools", {}, chooser),
    isSince ? jobs.map(turn) : h("section", {}, whole(run, task)),
  ];
}
