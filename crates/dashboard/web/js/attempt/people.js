// The record of what people said and did.

import { h } from "../dom.js";
import { facts } from "../parts.js";
import { bare, limits, short } from "../words.js";

/** @typedef {NonNullable<Task["words"]>[number]} Word */

/** @type {Record<string, string>} */
const SAID = {
  answer: "answered",
  approve: "approved",
  reject: "rejected",
  tell: "said",
  retry: "retried",
  cancel: "cancelled",
  delete: "deleted",
};

/** Each is followed by the word's subject. @type {Record<string, string>} */
const CHANGED = {
  RUN_CHANGE_ADD: "added",
  RUN_CHANGE_AMEND: "amended",
  RUN_CHANGE_HAND_BACK: "handed back",
  RUN_CHANGE_UPDATE: "asked for an update onto",
};

/** @type {Record<string, View>} */
const HEARD = {
  HEARERS_NOBODY: h("span.attention", {}, "No agent has heard this"),
  HEARERS_REVIEWERS: h("span.attention", {}, "Only reviewers have heard this, and no builder"),
  HEARERS_BUILDER: h("span", {}, "A builder has heard this"),
};

/** @param {Word} word */
function verb({ kind, skip, change, overrode, interrupted }) {
  if (change) return CHANGED[change] ?? "changed";
  if (overrode) return "overrode the checks and the review of";
  if (interrupted) return "interrupted it, and said";
  return skip ? "skipped" : SAID[bare(kind, "WORD_KIND")];
}

/** @param {Word} word */
export function wordView(word) {
  const { person, kind, change, text, subject, agent, budget, overrode, heardBy = "" } = word;
  const [isAnswer, isRetry] = [kind === "WORD_KIND_ANSWER", kind === "WORD_KIND_RETRY"];
  const isCommit = !change || /^[0-9a-f]{40,64}$/.test(subject ?? "");
  const object = subject && !isAnswer && !isRetry && h("code", {}, isCommit ? short(subject) : subject);
  const newBudget = budget ? limits(/** @type {Budget} */ (budget)) : isRetry && subject;
  return h(
    "li.word",
    {},
    h("p", {}, h("strong", {}, person ?? "Someone"), ` ${verb(word)} `, object || (overrode && "it")),
    isAnswer && h("p.prose.quiet", {}, subject),
    text && h("p.prose", {}, text),
    facts(newBudget && `with a budget of ${newBudget}`, agent && `with the agent ${agent}`, HEARD[heardBy]),
  );
}

/** A retry gives its budget to the task that holds one in a word of its own, which its main word repeats.
 * @param {Word[]} words */
export function record(words) {
  const isRepeated = (/** @type {Word} */ word, /** @type {Word | undefined} */ next) =>
    word.kind === "WORD_KIND_RETRY" && word.budget && next?.kind === word.kind && next.subject;
  return words.filter((word, index) => !isRepeated(word, words[index + 1])).map(wordView);
}
