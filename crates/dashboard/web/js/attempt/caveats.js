// What a person should know before trusting an attempt's result.

import { h } from "../dom.js";
import { part } from "../parts.js";
import { short } from "../words.js";
import { isUpForApproval } from "./actions.js";
import { checkOutput, findingView } from "./review.js";
import { warningList, warningsOf } from "./warnings.js";

/** @import { Attempt } from "./panel.js" */

/** @param {FailedCheck} failed @param {string | undefined} advice */
function baseFailureView({ command, onBase }, advice) {
  const commit = onBase?.commit && [", on ", h("code", {}, short(onBase.commit))];
  return h(
    "div.box",
    {},
    h("p.prose", {}, h("code", {}, command), " fails without this task's change", commit, "."),
    onBase?.output && checkOutput(onBase.output),
    advice && h("p.prose", {}, advice),
  );
}

/** @param {string[]} commands */
function commandList(commands) {
  return h(
    "ul.box",
    {},
    commands.map((command) => h("li.prose", {}, h("code", {}, command))),
  );
}

/** @param {Attempt} attempt */
export function caveats(attempt) {
  const { baseFailure, baseAdvice, undone, openFindings, flakyChecks, waivedChecks } = attempt.task;
  // Those of an attempt that is up for approval are above the tabs.
  const warnings = isUpForApproval(attempt.task) ? [] : warningsOf(attempt);
  return [
    baseFailure && part("Fails on the base too", baseFailureView(baseFailure, baseAdvice)),
    undone && part("What its builder could not do", h("p.prose", {}, undone)),
    warnings.length > 0 && part("Warnings", warningList(warnings, { isLinked: true })),
    openFindings && part("Findings that stayed open", h("div.box", {}, openFindings.map(findingView))),
    flakyChecks && part("Flaky checks, which failed and then passed", commandList(flakyChecks)),
    waivedChecks && part("Checks that a person waived", commandList(waivedChecks)),
  ];
}
