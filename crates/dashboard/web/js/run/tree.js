// A run's positions as a tree. Only the rows that can be seen exist.

import { standingAttempts } from "../attempt/warnings.js";
import { h, redraw } from "../dom.js";
import { empty, icon } from "../parts.js";
import { adjust, here, param } from "../route.js";
import { count, spent, taskStatus, took } from "../words.js";

/** @import { Position } from "./model.js" */

const SPARE_ROWS = 6;
const MAX_PIPS = 4;

/** This view, with a position chosen. @param {Task} task */
export function positionLink(task) {
  return here({ task: task.path, attempt: undefined, job: undefined, at: undefined });
}

/** What an earlier attempt landed stays, and so do its warnings. @param {Position} position */
function positionStatus(position) {
  const warnings = standingAttempts(position).flatMap((task) => task.warnings ?? []);
  return taskStatus(position.current, warnings.length);
}

export class Tree {
  /** Paths. @type {Set<string>} */
  #closed = new Set();
  /** @type {Position[]} */
  #rows = [];
  /** What `#rows` was made from. @type {unknown[]} */
  #basis = [];
  /** In pixels. The style sheet chooses it. */
  #rowHeight = 36;
  #scrolled = 0;
  /** The chosen path that was last scrolled to. */
  #revealed = "";
  /** Whether the last choice was made by key. The chosen row must then stay on the screen. */
  isWalked = false;

  /** @param {Position} position */
  #toggle(position) {
    const { path } = position.current;
    this.#closed = new Set(this.#closed);
    if (!this.#closed.delete(path)) this.#closed.add(path);
    redraw();
  }

  /** Those that match, with their ancestors, but none below a closed one. @param {Map<string, Position>} positions */
  #select(positions) {
    const [text, only] = [param("q").toLowerCase(), param("only")];
    const basis = [positions, this.#closed, text, only];
    if (basis.every((it, index) => it === this.#basis[index])) return;
    const wanted = new Set();
    for (const position of [...positions.values()].reverse()) {
      const { path, title, state, skipped } = position.current;
      const isNamed = !text || `${path} ${title}`.toLowerCase().includes(text);
      const isStuck = state === "TASK_STATE_WAITING" || state === "TASK_STATE_FAILED";
      const isOpen = state !== "TASK_STATE_COMPLETED" && !skipped;
      const matches = isNamed && (only === "stuck" ? isStuck : !only || isOpen);
      if (matches || wanted.has(position)) wanted.add(position).add(position.parent);
    }
    for (const it of positions.values()) {
      if (it.parent && (!wanted.has(it.parent) || this.#closed.has(it.parent.current.path)))
        wanted.delete(it);
    }
    [this.#basis, this.#rows] = [basis, [...positions.values()].filter((it) => wanted.has(it))];
  }

  /** @param {KeyboardEvent} event @param {Position | undefined} chosen */
  #press(event, chosen) {
    const rows = this.#rows;
    const index = chosen ? rows.indexOf(chosen) : -1;
    const isOpen = chosen?.children.length ? !this.#closed.has(chosen.current.path) : undefined;
    const move = (/** @type {number} */ to) => {
      const target = rows[Math.max(0, Math.min(rows.length - 1, to))];
      if (target) adjust(positionLink(target.current));
    };
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowDown: () => move(index + 1),
      ArrowUp: () => move(index - 1),
      PageDown: () => move(index + 10),
      PageUp: () => move(index - 10),
      Home: () => move(0),
      End: () => move(Infinity),
      ArrowRight: () => (chosen && isOpen === false ? this.#toggle(chosen) : isOpen && move(index + 1)),
      ArrowLeft: () =>
        chosen && isOpen ? this.#toggle(chosen) : chosen?.parent && move(rows.indexOf(chosen.parent)),
      Enter: () => document.getElementById("attempt")?.focus(),
    };
    const action = keys[{ j: "ArrowDown", k: "ArrowUp" }[event.key] ?? event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.isWalked = true;
    action();
  }

  /** @param {HTMLElement} list @param {Position | undefined} chosen */
  #reveal(list, chosen) {
    const height = parseFloat(getComputedStyle(list).getPropertyValue("--row")) || this.#rowHeight;
    const index = chosen && chosen.current.path !== this.#revealed ? this.#rows.indexOf(chosen) : -1;
    if (chosen && index >= 0) {
      this.#revealed = chosen.current.path;
      list.scrollTop = Math.min(
        index * height,
        Math.max(list.scrollTop, (index + 1) * height - list.clientHeight),
      );
      // The list itself may be partly off the screen.
      const top = list.getBoundingClientRect().top + index * height - list.scrollTop;
      if (this.isWalked) scrollBy(0, Math.min(top, Math.max(0, top + height - innerHeight)));
    }
    if (list.scrollTop !== this.#scrolled || height !== this.#rowHeight) redraw();
    [this.#scrolled, this.#rowHeight] = [list.scrollTop, height];
  }

  /** @param {Position} position @param {number} index @param {boolean} isChosen @param {Child} cells */
  #row(position, index, isChosen, cells) {
    const { current: task, depth, children } = position;
    const status = positionStatus(position);
    const onclick = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#toggle(position);
    };
    const props = {
      key: task.anchorId,
      id: `position-${task.anchorId}`,
      href: positionLink(task),
      role: "treeitem",
      tabindex: -1,
      style: { "--index": index, "--depth": Math.min(depth, 8) },
      "aria-level": depth + 1,
      "aria-selected": isChosen,
      "aria-expanded": children.length ? !this.#closed.has(task.path) : undefined,
    };
    const name = h(
      "span.name",
      { title: `${task.title} (${task.path})` },
      h("span.twisty", children.length ? { onclick } : {}, children.length > 0 && icon("chevron")),
      icon(status.icon, status.tone),
      h("span.title", {}, task.title),
    );
    return h("a.position", props, name, cells);
  }

  /**
   * @param {Map<string, Position>} positions
   * @param {Position | undefined} chosen
   * @param {(position: Position) => Child} cells What follows a row's name.
   */
  view(positions, chosen, cells) {
    this.#select(positions);
    if (this.#rows.length === 0) return empty("No task matches");
    const seen = Math.ceil(innerHeight / this.#rowHeight) + 2 * SPARE_ROWS;
    const first = Math.max(
      0,
      Math.min(Math.floor(this.#scrolled / this.#rowHeight) - SPARE_ROWS, this.#rows.length - seen),
    );
    const rows = this.#rows
      .slice(first, first + seen)
      .map((it, at) => this.#row(it, first + at, it === chosen, cells(it)));
    const props = {
      role: "tree",
      tabindex: 0,
      "aria-label": "Tasks",
      "aria-activedescendant": chosen && `position-${chosen.current.anchorId}`,
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#press(event, chosen),
      onscroll: (/** @type {{ target: HTMLElement }} */ event) => this.#reveal(event.target, chosen),
      // A row goes when it is scrolled away, and must not take the focus with it.
      onclick: (/** @type {{ currentTarget: HTMLElement }} */ event) =>
        event.currentTarget.focus({ preventScroll: true }),
      onpointerdown: () => (this.isWalked = false),
      drawn: (/** @type {HTMLElement} */ list) => this.#reveal(list, chosen),
    };
    return h("div.tree", props, h("div", { role: "none", style: { "--rows": this.#rows.length } }, rows));
  }
}

export function columns() {
  const names = ["Task", "State", "Attempts", "Cost", "Time"];
  return h(
    "div.columns",
    { "aria-hidden": true },
    names.map((name) => h("span", {}, name)),
  );
}

/** @param {Position} position */
export function summaryCells(position) {
  const { attempts, current } = position;
  const status = positionStatus(position);
  const pips = attempts.slice(-MAX_PIPS).map((task) => h("span.pip", { class: taskStatus(task).tone }));
  const label = count(attempts.length, "attempt");
  return [
    h("span.state", { class: status.tone, title: current.failure ?? current.waiting?.detail }, status.text),
    h(
      "span.pips",
      { role: "img", title: label, "aria-label": label },
      attempts.length > MAX_PIPS && attempts.length,
      pips,
    ),
    h("span.amount.usd", {}, spent(position)),
    h("span.amount.time.quiet", {}, took({ startTime: attempts[0]?.startTime, endTime: current.endTime })),
  ];
}
