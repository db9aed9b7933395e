// How builders, evaluators and checks have done, over many runs.

import { call, live } from "./api.js";
import { h } from "./dom.js";
import { submitted } from "./forms.js";
import { choices, empty, icon, notice, pending } from "./parts.js";
import { adjust, here, param } from "./route.js";
import { agentName, count, grouped, span, spent } from "./words.js";

const DAY = 24 * 3600 * 1000;
const PERIODS = [0, 30, 7, 1];
const NOTHING = "–";

/** @typedef {string | undefined} Count A 64-bit number, which is absent if it is zero. */

/** @param {Count} number */
function whole(number) {
  return grouped(Number(number ?? 0));
}

/** Rounded down, so that only all of them make 100%. @param {Count} part @param {Count} all */
function percent(part, all) {
  return all ? `${Math.floor((100 * Number(part ?? 0)) / Number(all))}%` : NOTHING;
}

/** @param {{ usage?: unknown, unpricedJobs?: Count }} row @param {Count} among */
function costEach(row, among) {
  const usage = /** @type {Usage | undefined} */ (row.usage);
  if (!among) return NOTHING;
  if (usage?.costUsd === undefined) return "unknown";
  const each = { ...usage, costUsd: usage.costUsd / Number(among) };
  return spent({ usage: each, hasUnpricedJobs: Boolean(row.unpricedJobs) });
}

/**
 * @template Row
 * @param {string} title @param {string} note @param {Row[] | undefined} rows
 * @param {Record<string, (row: Row) => Child>} columns By their headings.
 */
function table(title, note, rows, columns) {
  const headings = Object.keys(columns).map((name) => h("th", {}, name));
  const line = (/** @type {Row} */ row) =>
    h(
      "tr",
      {},
      Object.values(columns).map((cell) => h("td", {}, cell(row))),
    );
  const content = h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows?.map(line)));
  const frame = h("div.card.table", { tabindex: 0, role: "region", "aria-label": title }, content);
  return rows && h("section", {}, h("h2", {}, title), h("p.quiet", {}, note), frame);
}

/** @param {NonNullable<Replies["GetStats"]["stats"]>} stats */
function tables({ agents, evaluators, flakyChecks }) {
  return [
    table("Builders", "A task counts for its first builder, with all its attempts and reviews.", agents, {
      Builder: agentName,
      Tasks: (it) => whole(it.tasks),
      "First try": (it) => percent(it.landedFirst, it.tasks),
      Landed: (it) => percent(it.landed, it.tasks),
      "Cost per landed": (it) => costEach(it, it.landed),
      "Time per landed": (it) =>
        it.landed ? span(Number(it.landedMillis ?? 0) / Number(it.landed)) : NOTHING,
      Rescued: (it) => (it.takeovers ? `${whole(it.takeoversLanded)} of ${whole(it.takeovers)}` : NOTHING),
    }),
    table("Evaluators", "Alone: reviews in which only this one had a finding upheld.", evaluators, {
      Evaluator: (it) => it.evaluator,
      Agent: agentName,
      Reviews: (it) => whole(it.reviews),
      Findings: (it) => whole(it.findings),
      Upheld: (it) => whole(it.upheld),
      Dismissed: (it) => whole(it.dismissed),
      Alone: (it) => whole(it.soleCatches),
      Cost: (it) => costEach(it, "1"),
    }),
    table("Flaky checks", "Each failed, and then passed when it was run again.", flakyChecks, {
      Check: (it) => h("code", {}, it.command),
      Flakes: (it) => whole(it.flakes),
      Runs: (it) => whole(it.runs),
    }),
  ];
}

/** @param {number} days */
function filters(days) {
  const links = PERIODS.map(
    (it) =>
      /** @type {[Child, string, boolean]} */ ([
        it ? count(it, "day") : "All",
        here({ days: it || undefined }),
        it === days,
      ]),
  );
  const props = {
    type: "search",
    name: "label",
    placeholder: "key=value",
    pattern: "[^=]+=.*",
    "aria-label": "Label",
  };
  const onsubmit = submitted(({ label }) => adjust(here({ label })));
  const box = h("form.search", { onsubmit }, icon("search"), h("input", { ...props, value: param("label") }));
  return h("div.tools", {}, h("h1", {}, "Stats"), choices("Runs that changed within", links), box);
}

export function statsPage() {
  document.title = "Stats · Retake";
  const days = PERIODS.find((it) => `${it}` === param("days")) ?? 0;
  const [, key, label] = /^([^=]+)=(.*)$/.exec(param("label")) ?? [];
  const load = (/** @type {AbortSignal} */ signal) => {
    const minUpdateTime = days ? new Date(Date.now() - days * DAY) : undefined;
    return call("GetStats", { labels: key ? { [key]: label } : {}, minUpdateTime }, signal);
  };
  const { value, error } = live(`stats ${days} ${key} ${label}`, load, 30_000);
  const { stats = {}, uncountedRuns } = value ?? {};
  const content = stats.runs
    ? [h("p", {}, `Over ${count(Number(stats.runs), "run")}.`), tables(stats)]
    : empty("No run matches");
  return h(
    "main.page",
    {},
    filters(days),
    uncountedRuns && notice("attention", `Not counted yet: ${count(Number(uncountedRuns), "run")}.`),
    value ? content : pending(error),
  );
}
