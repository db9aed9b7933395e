// Starting a run, from a prompt or from a plan.

import { call, live } from "./api.js";
import { h, keep } from "./dom.js";
import { dropDraft } from "./drafts.js";
import { field, form, lines, option, REVIEWS, select, Sender } from "./forms.js";
import { choices, empty, pending } from "./parts.js";
import { go, here, param, runLink } from "./route.js";
import { caller } from "./session.js";
import { capital } from "./words.js";

/** @import { Fields } from "./forms.js" */

const EXAMPLE = `repo: /path/to/repository
checks: [make test]
tasks:
  - key: api
    prompt: Add an endpoint for search.
  - key: docs
    needs: [api]
    prompt: Document it.`;

/** The parts of a plan's refusal, which reads `line 7: tasks[1].needs[0]: cause`. @param {string} error */
function fault(error) {
  const [, line, name = "", cause = ""] = /^(?:Line (\d+): )?(?:(\w+)\S*: )?(.*)/s.exec(error) ?? [];
  return { line: Number(line), name: name.toLowerCase(), cause: capital(cause) };
}

/** JSON is a plan too. What is left out falls to the repository's defaults. @param {Fields} fields */
function planOf({ prompt, repo, checks, agent, review, usd, approval, split, pull }) {
  const plan = {
    prompt,
    repo: repo?.trim(),
    checks: checks?.trim() && lines(checks),
    agent: agent?.trim(),
    review,
    budget: usd && { usd: Number(usd) },
    approval: Boolean(approval),
    split: Boolean(split),
    pull_request: Boolean(pull),
  };
  return JSON.stringify(Object.fromEntries(Object.entries(plan).filter(([, value]) => value)));
}

/** @param {Replies["workplace"]} workplace @param {string} error */
function promptFields({ isLocal, repo }, error) {
  const { name, cause } = fault(error);
  let isPlaced = false;
  /** @param {string} key As in a plan. @param {string} label @param {View} input */
  const placed = (key, label, input) => {
    isPlaced ||= key === name;
    return field(label, input, key === name && cause);
  };
  const usual = isLocal ? "As in .retake.yaml" : "";
  /** @type {[string, string][]} */
  const reviews = isLocal ? [["", usual], ...REVIEWS] : REVIEWS;
  const content = [
    placed("prompt", "What is to be done", h("textarea", { name: "prompt", rows: 7, required: true })),
    placed(
      "repo",
      isLocal ? "Repository: a path or a URL" : "Repository: a URL that the executors can reach",
      h("input", { name: "repo", value: repo ?? "", required: true }),
    ),
    placed(
      "checks",
      "Checks, one to a line",
      h("textarea.code", { name: "checks", rows: 2, placeholder: usual }),
    ),
    h(
      "div.pair",
      {},
      placed("agent", "Agent", h("input", { name: "agent", placeholder: usual || "claude" })),
      placed("review", "Review", select("review", reviews)),
      placed(
        "budget",
        "Budget, in dollars",
        h("input", { name: "usd", type: "number", min: 0.01, step: "any" }),
      ),
    ),
    option("split", "Have the agent plan subtasks first"),
    option("approval", "Ask me before the result lands"),
    option("pull", "Open a pull request for the result"),
  ];
  return { content, rest: isPlaced ? "" : error };
}

/** @param {string} error @param {string} sent The text that it is about. */
function planFields(error, sent) {
  const { line } = fault(error);
  const all = sent.split("\n");
  const shown = keep("shown fault", () => ({ error: "" }));
  const drawn = (/** @type {HTMLTextAreaElement} */ input) => {
    if (shown.error === error) return;
    shown.error = error;
    if (!line) return;
    const start = all.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    input.focus();
    input.setSelectionRange(start, start + (all[line - 1]?.length ?? 0));
    input.scrollTop = (input.scrollHeight * (line - 1)) / all.length - input.clientHeight / 2;
  };
  const props = { name: "plan", rows: 20, required: true, spellcheck: "false", wrap: "off", drawn };
  const input = h("textarea.code", { ...props, placeholder: EXAMPLE });
  const excerpt = line > 0 && h("pre", {}, `${line} | ${all[line - 1]?.slice(0, 300) ?? ""}`);
  return { content: field("A plan, in YAML or JSON", input, error && [excerpt, error]), rest: "" };
}

export function startPage() {
  document.title = "New run · Retake";
  const { value, error } = live("workplace", (signal) => call("workplace", {}, signal), 600_000);
  const viewer = caller();
  if (!value || !viewer) return h("main.page", {}, pending(error));
  if (viewer.readOnly) return h("main.page", {}, empty("Your token may look at runs, but not start one"));
  const isPrompt = param("from") !== "plan";
  const key = `start ${isPrompt}`;
  const state = keep(key, () => ({ sender: new Sender(), sent: "" }));
  const { sender } = state;
  const send = async (/** @type {Fields} */ fields) => {
    state.sent = isPrompt ? planOf(fields) : (fields.plan ?? "");
    const reply = await sender.send("start", { planText: state.sent, isPrompt, namespace: fields.namespace });
    if (!reply) return;
    dropDraft(key);
    go(runLink(reply.run.id));
  };
  const { content, rest } = isPrompt
    ? promptFields(value, sender.error)
    : planFields(sender.error, state.sent);
  const namespaces = (viewer.namespaces ?? []).map((it) => /** @type {[string, string]} */ ([it, it]));
  const source = choices("Start from", [
    ["A prompt", here({ from: undefined }), isPrompt],
    ["A plan", here({ from: "plan" }), !isPrompt],
  ]);
  return h(
    "main.page.start",
    {},
    h("div.tools", {}, h("h1", {}, "New run"), source),
    h(
      "div.card",
      {},
      form(
        key,
        send,
        content,
        namespaces.length > 1 && field("Namespace", select("namespace", namespaces)),
        sender.footer(h("button.primary", {}, "Start"), rest),
      ),
    ),
  );
}
