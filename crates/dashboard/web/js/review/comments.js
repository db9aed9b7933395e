// A person's comments on the lines of a task's change. They are a draft until one rejection sends them all.

import { h, redraw } from "../dom.js";
import { draft, dropDraft, saveDraft } from "../drafts.js";

/** @import { Line } from "./hunks.js" */

/**
 * @typedef {object} Comment
 * @property {string} file
 * @property {number} line In the new file. For a removed line, the one that now stands there.
 * @property {number} [removed] The old number of a removed line.
 * @property {string} code The start of the line's text.
 * @property {string} [commit] The commit whose lines it counts.
 * @property {string} text
 */

/** Tells a line from the others of its file. @param {{ line?: number, removed?: number }} place */
export function spot({ line, removed }) {
  return removed ? `-${removed}` : `+${line}`;
}

/** @param {Line} line */
export function placeOf({ kind, before, after }) {
  return { line: after, removed: kind === "removed" ? before : undefined };
}

export class Comments {
  #key;
  #task;

  /** @param {Run} run @param {Task} task */
  constructor(run, task) {
    this.#key = `comments ${run.id} ${task.path}`;
    this.#task = task;
  }

  /** @returns {Comment[]} */
  #all() {
    return draft(this.#key) ?? [];
  }

  /** Those on the commit that the task has now. */
  current() {
    return this.#all().filter((it) => it.commit === this.#task.commit);
  }

  written() {
    return this.#all().filter((it) => it.text.trim());
  }

  /** Saves a comment in place of any other on its line. @param {Comment} comment @param {boolean} [isKept] */
  #put(comment, isKept = true) {
    const identity = (/** @type {Comment} */ it) => `${it.commit} ${spot(it)} ${it.file}`;
    const others = this.#all().filter((it) => identity(it) !== identity(comment));
    const all = isKept ? [...others, comment] : others;
    saveDraft(
      this.#key,
      all.sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line),
    );
    redraw();
  }

  /** @param {string} file @param {Line} line */
  begin(file, line) {
    const place = placeOf(line);
    if (this.current().some((it) => it.file === file && spot(it) === spot(place))) return;
    this.#put({ file, ...place, code: line.text.trim().slice(0, 200), commit: this.#task.commit, text: "" });
  }

  clear() {
    if (!this.#isAboutSubtasks) dropDraft(this.#key);
  }

  get #isAboutSubtasks() {
    return this.#task.waiting?.reason === "WAIT_REASON_SUBTASK_APPROVAL";
  }

  /** Whether the task's rejection would take any. */
  get areTaken() {
    return Boolean(this.#task.actions?.includes("TASK_ACTION_REJECT")) && !this.#isAboutSubtasks;
  }

  /** As the builder gets them. A line that is not in the task's commit is quoted. @param {Comment} comment */
  #finding({ file, line, removed, code, commit, text }) {
    if (commit !== this.#task.commit)
      return { file, text: `About \`${code}\`, in an earlier commit: ${text}` };
    return { file, line, text: removed ? `About the removed line ${removed}, \`${code}\`: ${text}` : text };
  }

  findings() {
    return this.areTaken ? this.written().map((it) => this.#finding(it)) : [];
  }

  /** @param {Comment} comment */
  #removeButton(comment) {
    return h("button.toggle", { type: "button", onclick: () => this.#put(comment, false) }, "Remove");
  }

  /** What a rejection is about to send. */
  list() {
    const item = (/** @type {Comment} */ comment) => {
      const { file, line, text } = this.#finding(comment);
      const place = h("code", {}, file, line ? `:${line}` : "");
      return h("li.finding", {}, h("p", {}, place, this.#removeButton(comment)), h("p.prose", {}, text));
    };
    return (
      this.findings().length > 0 &&
      h("ul.box.comments", { "aria-label": "Comments" }, this.written().map(item))
    );
  }

  /** @param {Comment} comment */
  editor(comment) {
    const born = (/** @type {HTMLTextAreaElement} */ input) => {
      // Its view may be older than the last key.
      input.value =
        this.current().find((it) => it.file === comment.file && spot(it) === spot(comment))?.text ?? "";
      if (!input.value) input.focus();
    };
    const oninput = (/** @type {{ target: HTMLTextAreaElement }} */ event) =>
      this.#put({ ...comment, text: event.target.value });
    const label = `Your comment on ${comment.removed ? `removed line ${comment.removed}` : `line ${comment.line}`}`;
    return h(
      "div.note.draft",
      { key: spot(comment) },
      h("label", {}, label, h("textarea", { rows: 2, born, oninput })),
      this.#removeButton(comment),
    );
  }
}
