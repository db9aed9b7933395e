// What a person should know before trusting an attempt's result.

import { h } from "../dom.js";
import { part } from "../parts.js";
import { short } from "../words.js";
import { findingView } from "./review.js";

/** @param {FailedCheck} failed @param {string | undefined} advice */
function baseFailureView({ command, onBase }, advice) {
  const commit = onBase?.commit && [", on ", h("code", {}, short(onBase.commit))];
  return h(
    "div.box",
    {},
    h("p.prose", {}, h("code", {}, command), " fails without this task's change", commit, "."),
    onBase?.output && h("pre.finding.output", {}, onBase.output),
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

/** @param {Task} task */
export function caveats({ baseFailure, baseAdvice, undone, openFindings, flakyChecks, waivedChecks }) {
  return [
    baseFailure && part("Fails on the base too", baseFailureView(baseFailure, baseAdvice)),
    undone && part("What its builder could not do", h("p.prose", {}, undone)),
    openFindings && part("Findings that stayed open", h("div.box", {}, openFindings.map(findingView))),
    flakyChecks && part("Flaky checks, which failed and then passed", commandList(flakyChecks)),
    waivedChecks && part("Checks that a person waived", commandList(waivedChecks)),
  ];
}
