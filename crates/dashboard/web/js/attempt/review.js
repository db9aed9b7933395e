// Each evaluator's findings, beside what the arbiter made of them.

import { Brush } from "../ansi.js";
import { h } from "../dom.js";
import { badge, empty } from "../parts.js";
import { bare, status } from "../words.js";

/** @import { Attempt } from "./panel.js" */

/** @param {Task} task */
export function findingCount({ evaluations = [], arbitration }) {
  return [...evaluations.map((it) => it.verdict), arbitration].flatMap((verdict) => verdict?.findings ?? [])
    .length;
}

/** It opens at its end, where a check says why it failed. @param {string} text */
export function checkOutput(text) {
  const born = (/** @type {Element} */ element) => element.scrollTo({ top: element.scrollHeight });
  return h("pre.finding.output", { tabindex: 0, born }, new Brush().paint(text));
}

/** @param {Finding} finding */
export function findingView({ severity, file, line, text, source }) {
  const level = bare(severity, "SEVERITY") || "major";
  if (source === "check" && !file) return checkOutput(text ?? "");
  return h(
    "div.finding",
    {},
    h("p", {}, h("span.severity", { class: level }, level), file && h("code", {}, file, line && `:${line}`)),
    h("p.prose", {}, text),
  );
}

/** @param {NonNullable<Verdict["rulings"]>[number] | undefined} ruling */
export function rulingView(ruling) {
  if (!ruling) return h("div.ruling.quiet", {}, "The arbiter did not rule on it.");
  const word = ruling.upheld ? h("strong.bad", {}, "Upheld") : h("strong.quiet", {}, "Dismissed");
  return h(
    "div.ruling",
    {},
    h("p", {}, word, h("span.quiet", {}, " by the arbiter")),
    h("p.prose", {}, ruling.reason),
  );
}

/** @param {string} name @param {Verdict} verdict @param {Child} findings */
function verdictView(name, { decision, reason }, findings) {
  const word =
    decision === "DECISION_APPROVE" ? status("good", "done", "Approves") : status("bad", "failed", "Rejects");
  return h(
    "section.box.verdict",
    {},
    h("header", {}, h("h3", {}, name), badge(word)),
    reason && h("p.prose", {}, reason),
    findings,
  );
}

/** Rulings number the findings from 1, through the evaluators in their order.
 * @param {Task} task @param {Finding} finding */
export function rulingOn({ evaluations = [], arbitration }, finding) {
  const numbered = evaluations.flatMap((it) => it.verdict?.findings ?? []);
  return arbitration?.rulings?.find((it) => it.finding === numbered.indexOf(finding) + 1);
}

/** @param {Attempt} attempt */
export function reviewTab({ task }) {
  const { evaluations = [], arbitration, jobs = [] } = task;
  const judged = (/** @type {Finding} */ finding) =>
    h("div.judged", {}, findingView(finding), arbitration && rulingView(rulingOn(task, finding)));
  const reading = jobs.filter(
    (job) => !job.endTime && ["PHASE_EVALUATE", "PHASE_ARBITRATE"].includes(job.phase),
  );
  if (evaluations.length + reading.length === 0) return empty("No evaluator has read this attempt");
  return [
    arbitration && verdictView("Arbiter", arbitration, arbitration.findings?.map(findingView)),
    evaluations.map(({ evaluator, verdict = {} }) =>
      verdictView(evaluator, verdict, verdict.findings?.map(judged)),
    ),
    reading.map((job) =>
      h(
        "section.box.verdict",
        {},
        h("header", {}, h("h3", {}, job.evaluator ?? "Arbiter"), badge(status("busy", "running", "Reading"))),
      ),
    ),
  ];
}
