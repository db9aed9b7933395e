// What Retake noticed about a change, and what a person should know before approving or merging it.

import { h } from "../dom.js";
import { icon } from "../parts.js";
import { here } from "../route.js";
import { subtree } from "../run/model.js";
import { grouped } from "../words.js";

/** @import { Position } from "../run/model.js" */
/** @import { Attempt } from "./panel.js" */
/** @typedef {{ warning: Warning, source?: Task }} Noticed With no source, it is the shown attempt's own. */

/** So many warnings are listed in one place. */
const MAX_LISTED = 100;

/** A position is made anew at each change to the run. @type {WeakMap<Position, Required<Noticed>[]>} */
const known = new WeakMap();

/** The attempts whose work has landed, or still may. @param {Position} position */
export function standingAttempts({ attempts, current }) {
  return attempts.filter(
    (task) => !task.skipped && (task === current || task.state === "TASK_STATE_COMPLETED"),
  );
}

/** @param {Warning} warning */
function identity({ text, paths }) {
  return JSON.stringify([text, paths]);
}

/** The warnings about such work in and below a position, each once. @param {Position} position */
export function standingWarnings(position) {
  const cached = known.get(position);
  if (cached) return cached;
  /** @type {Map<string, Required<Noticed>>} */
  const found = new Map();
  // A roll-up's builder repeats the warnings below it, so the deepest task is the source.
  for (const it of subtree(position).sort((a, b) => b.depth - a.depth)) {
    for (const source of standingAttempts(it)) {
      for (const warning of source.warnings ?? []) {
        if (!found.has(identity(warning))) found.set(identity(warning), { warning, source });
      }
    }
  }
  const all = [...found.values()];
  known.set(position, all);
  return all;
}

/** An attempt's own warnings. The current one also answers for what has landed in and below it.
 * @param {Attempt} attempt @returns {Noticed[]} */
export function warningsOf({ position, task }) {
  const standing = task.id === position.current.id ? standingWarnings(position) : [];
  const others = standing.filter(({ source }) => source.id !== task.id);
  const repeated = new Set(others.map(({ warning }) => identity(warning)));
  const own = task.warnings?.filter((warning) => !repeated.has(identity(warning))) ?? [];
  return [...own.map((warning) => ({ warning })), ...others];
}

/** @param {Task} source @param {boolean} isLinked */
function sourceView({ title, path, attempt }, isLinked) {
  const href = here({ task: path, attempt, tab: undefined, job: undefined });
  const name = [title, attempt > 1 && `, attempt ${attempt}`];
  return h("p.source", {}, isLinked ? h("a", { href }, name) : name);
}

/** @param {Noticed[]} all @param {{ isLinked: boolean }} options Whether other tasks' names are links. */
export function warningList(all, { isLinked }) {
  const item = (/** @type {Noticed} */ { warning: { text, paths = [], morePaths }, source }) =>
    h(
      "li.warning",
      {},
      icon("warning", "attention"),
      source && sourceView(source, isLinked),
      h("p.prose", {}, text),
      // A line break in a name must not look like a second path.
      paths.map((path) => h("code", {}, path.replaceAll("\n", "\\n"))),
      morePaths && h("p.quiet", {}, `and ${grouped(morePaths)} more`),
    );
  const rest = all.length - MAX_LISTED;
  return h(
    "ul.warnings",
    { tabindex: 0, "aria-label": "Warnings" },
    all.slice(0, MAX_LISTED).map(item),
    rest > 0 && h("li.quiet", {}, `and ${grouped(rest)} more: the tree marks their tasks.`),
  );
}
