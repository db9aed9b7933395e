// A run's pull requests, and where it came from on its forge.

import { h } from "../dom.js";
import { badge, facts, notice } from "../parts.js";
import { runLink } from "../route.js";
import { count, status } from "../words.js";

/** @typedef {NonNullable<NonNullable<Run["forge"]>["pullRequests"]>[number]} Pull */

/** @type {Record<string, Status>} */
const STATES = {
  PULL_REQUEST_STATE_OPEN: status("busy", "branch", "Open"),
  PULL_REQUEST_STATE_MERGED: status("good", "done", "Merged"),
  PULL_REQUEST_STATE_CLOSED: status("quiet", "stopped", "Closed"),
};

/** @type {Record<string, string>} */
const CAUSES = {
  ROUND_CAUSE_REVIEW: "a review",
  ROUND_CAUSE_CI: "red CI",
  ROUND_CAUSE_UPDATE: "a change of its base",
  ROUND_CAUSE_COMMITS: "a push",
};

/** @param {Pull} pull */
function pullStatus({ state }) {
  return STATES[state ?? ""] ?? status("attention", "paused", "Not open");
}

/** The one kind of link that leaves the dashboard. @param {string | undefined} url @param {string} text */
function forgeLink(url, text) {
  return /^https?:\/\//.test(url ?? "") ? h("a.away", { href: url, rel: "noreferrer" }, text) : text;
}

/** @param {Run} run */
export function origins({ issueUrl, part }) {
  return [
    issueUrl && ["for ", forgeLink(issueUrl, "an issue")],
    part?.runId && [
      "carries ",
      h("a", { href: runLink(part.runId, { task: part.path }) }, h("code", {}, part.path)),
    ],
  ];
}

/** In a few words, for the list of runs. @param {Run} run */
export function pullSummary({ forge }) {
  const { pullRequests: pulls = [], error } = forge ?? {};
  if (error || pulls.some((it) => it.error)) return h("span.attention", {}, "a pull request is held up");
  const [only] = pulls;
  if (pulls.length > 1) return count(pulls.length, "pull request");
  return only?.number && `#${only.number} ${pullStatus(only).text.toLowerCase()}`;
}

/** @param {Run} run */
function rounds({ forge }) {
  const all = forge?.rounds ?? [];
  const { cause = "", person } = all.at(-1) ?? {};
  const why = `${CAUSES[cause] ?? "more work"}${person ? ` by ${person}` : ""}`;
  return all.length > 0 && `${count(all.length, "round")}, the last for ${why}`;
}

/** @param {Run} run @param {Pull} pull */
function pullRow(run, pull) {
  const { number, url, base, runId = run.id, taskPath, error } = pull;
  return h(
    "li.pull",
    {},
    h("strong", {}, forgeLink(url, `Pull request${number ? ` #${number}` : ""}`)),
    badge(pullStatus(pull)),
    facts(
      taskPath && ["for ", h("a", { href: runLink(runId) }, h("code", {}, taskPath))],
      base && ["into ", h("code", {}, base)],
      runId === run.id && rounds(run),
      error && h("span.attention", {}, error),
    ),
  );
}

/** @param {Run} run */
export function pullRequests(run) {
  const { pullRequests: pulls = [], error } = run.forge ?? {};
  const rows = pulls.map((pull) => pullRow(run, pull));
  return [
    pulls.length > 0 && h("ul.card.pulls", { "aria-label": "Pull requests" }, rows),
    // A run that was refused has this as its reason.
    error && error !== run.reason && notice("attention", `The pull request is held up: ${error}`),
  ];
}
