// What a person can do to a task: each action's words, its fields, and the request that they make.

import { h } from "../dom.js";
import { field, lines, option, REVIEWS, select, textField } from "../forms.js";
import { Comments } from "../review/comments.js";
import { count, limits, short } from "../words.js";

/** @import { Fields } from "../forms.js" */

/**
 * What an action is about. The task is as the viewer saw it.
 * @typedef {{ run: Run, task: Task, details: Omit<Replies["GetTask"], "task"> }} Subject
 */

/**
 * @typedef {object} Action
 * @property {Steering} method
 * @property {string} label
 * @property {"primary" | "danger"} look
 * @property {boolean} [isRare] Whether its button is in the menu.
 * @property {(run: Run) => boolean} [fits] For what is done to a whole run, and is no `TaskAction`.
 * @property {(subject: Subject) => Child} effect
 * @property {(subject: Subject) => Child} [fields]
 * @property {(fields: Fields, subject: Subject) => object} request
 * @property {(run: Run, subject: Subject) => string | undefined | void} [after] Tells if it came to nothing.
 */

/** A limit that is spent must be raised. @param {Budget} [spent] */
function budgetFields(spent = {}) {
  const limit = (/** @type {keyof Budget} */ name, /** @type {string} */ label) => {
    const [step, used] = [name === "usd" ? 0.01 : 1, spent[name]];
    const min = (Math.floor(Number(used ?? 0) / step + 1e-6) + 1) * step;
    const props = {
      name,
      type: "number",
      step,
      min: min.toFixed(step < 1 ? 2 : 0),
      required: used !== undefined,
    };
    return field(label, h("input", { ...props, placeholder: used !== undefined && `More than ${used}` }));
  };
  return h("fieldset.pair", {}, h("legend", {}, "New totals for the budget"), [
    limit("usd", "Dollars"),
    limit("tokens", "Tokens"),
    limit("jobs", "Jobs"),
  ]);
}

/** @param {Fields} fields */
function budgetOf({ usd, tokens, jobs }) {
  const [dollars, manyTokens, manyJobs] = [usd, tokens, jobs].map((it) => (it ? Number(it) : undefined));
  return usd || tokens || jobs ? { usd: dollars, tokens: manyTokens, jobs: manyJobs } : undefined;
}

/** @param {Subject} subject */
function agentField({ task, details: { agents = [] } }) {
  const others = agents.filter((name) => name !== task.agent);
  const options = others.map((name) => /** @type {[string, string]} */ ([name, name]));
  return field("Agent", select("agent", [["", `Keep ${task.agent ?? "it"}`], ...options]));
}

/** @param {Subject} subject */
function unsentComments({ run, task }) {
  const { length } = new Comments(run, task).written();
  return (
    length > 0 && h("p.attention", {}, `Your ${count(length, "comment")} on its lines will not be sent.`)
  );
}

/** @param {Task} task */
function whenHeard({ state, interruptible }) {
  if (state === "TASK_STATE_BLOCKED")
    return "It waits for its subtasks. Only the turns and reviews that begin from now on get this. To interrupt a subtask, tell that one.";
  if (state === "TASK_STATE_FAILED" || state === "TASK_STATE_CANCELLED")
    return "It has stopped, so no agent gets this until you retry it.";
  return interruptible
    ? "An agent that is at work does not hear this. Its next turn does, if it has one, and so do reviews that begin from now on."
    : "Its agent gets this at its next turn, if it has one, and so do its reviewers.";
}

/** In the order of their buttons. Named as in `TaskAction`, but for `allow`, which is an approval too.
 * @satisfies {Record<string, Action>} */
export const ACTIONS = {
  approve: {
    method: "ApproveTask",
    label: "Approve",
    look: "primary",
    effect: ({ task: { waiting, commit } }) =>
      waiting?.reason === "WAIT_REASON_SUBTASK_APPROVAL"
        ? "Its subtasks will start."
        : `${commit ? `Commit ${short(commit)}` : "It"} will land.`,
    fields: unsentComments,
    request: (_, { task: { commit, waiting } }) => ({ commit, waitId: waiting?.id }),
    after: (_, { run, task }) => new Comments(run, task).clear(),
  },
  allow: {
    method: "ApproveTask",
    label: "Allow protected changes",
    look: "primary",
    effect: ({ task }) =>
      `Commit ${short(task.commit)} and this task's later attempts may change the protected paths below. ` +
      "It must still pass its checks and its review.",
    request: (_, { task: { commit } }) => ({ commit }),
  },
  override: {
    method: "ApproveTask",
    label: "Land anyway",
    look: "danger",
    effect: ({ task: { commit } }) =>
      `${commit ? `Commit ${short(commit)}` : "It"} will land in spite of its checks and its review.`,
    request: (_, { task: { commit } }) => ({ commit, overrideRejection: true }),
  },
  reject: {
    method: "RejectTask",
    label: "Reject",
    look: "danger",
    effect: () => "It goes back to its agent with your feedback.",
    fields: ({ run, task }) => {
      const comments = new Comments(run, task);
      const required = comments.findings().length === 0;
      return [
        comments.list(),
        textField(required ? "What must change" : "Anything else (optional)", { required }),
      ];
    },
    request: ({ text }, { run, task }) => ({
      feedback: text,
      waitId: task.waiting?.id,
      commit: task.commit,
      comments: new Comments(run, task).findings(),
    }),
    after: (_, { run, task }) => new Comments(run, task).clear(),
  },
  tell: {
    method: "TellTask",
    label: "Tell",
    look: "primary",
    effect: ({ task }) => whenHeard(task),
    fields: ({ task }) => [
      textField("Guidance", { required: true }),
      task.interruptible && option("now", "Interrupt it now. Its work so far is kept"),
    ],
    request: ({ text, now }) => ({ text, interrupt: Boolean(now) }),
  },
  retry: {
    method: "RetryTask",
    label: "Retry",
    look: "primary",
    effect: ({ details: { spentBudget } }) => [
      "Whatever failed or was cancelled in it goes on. With feedback, it is built again.",
      spentBudget && h("strong", {}, ` Its budget is spent, at ${limits(spentBudget)}: raise it.`),
    ],
    fields: (subject) =>
      !subject.run.checkOnly && [
        textField("Feedback (optional)"),
        budgetFields(subject.details.spentBudget),
        agentField(subject),
      ],
    request: (fields) => ({ feedback: fields.text, agent: fields.agent, budget: budgetOf(fields) }),
    after: ({ state, reason }) =>
      state === "RUN_STATE_FAILED" ? `It failed again at once: ${reason}` : undefined,
  },
  skip: {
    method: "SkipTask",
    label: "Skip",
    look: "danger",
    effect: () =>
      "The run goes on without it, its subtasks and the tasks that need it. This cannot be undone.",
    fields: () => [
      textField("Why, for the reviewers and the report (optional)"),
      option("keep", "Keep the tasks that need it. They start without it"),
    ],
    request: ({ text, keep }) => ({ reason: text, keepDependents: Boolean(keep) }),
  },
  cancel: {
    method: "CancelTask",
    label: "Cancel task",
    look: "danger",
    effect: () =>
      "It stops, with its unfinished subtasks. Their work is kept, and a retry takes it up again.",
    request: () => ({}),
  },
  add: {
    method: "AddTasks",
    label: "Add a subtask",
    look: "primary",
    isRare: true,
    effect: () => "It inherits this task's settings. A run that has ended goes on.",
    fields: () => [
      textField("What is to be done", { required: true }),
      h(
        "div.pair",
        {},
        field("Its key", h("input", { name: "name", required: true })),
        field("Keys of the siblings that it needs", h("input", { name: "needs" })),
      ),
      option("approval", "Ask me before it lands"),
    ],
    request: ({ text, name = "", needs = "", approval }) => ({
      tasks: [
        {
          key: name.trim(),
          prompt: text,
          needs: needs.split(/[\s,]+/).filter(Boolean),
          approval: Boolean(approval),
        },
      ],
    }),
  },
  amend: {
    method: "AmendTask",
    label: "Amend",
    look: "primary",
    isRare: true,
    effect: () =>
      "A new prompt sends it back to its builder. New checks or a new review judge its work again, and hold for its subtasks too.",
    fields: (subject) => [
      subject.task.state !== "TASK_STATE_COMPLETED" &&
        textField("Prompt", { value: subject.task.prompt ?? "" }),
      field(
        "Checks, one to a line",
        h("textarea.code", { name: "checks", rows: 2, value: subject.details.checks?.join("\n") ?? "" }),
      ),
      h(
        "div.pair",
        {},
        agentField(subject),
        field("Review", select("review", [["", "Keep it"], ...REVIEWS])),
      ),
      budgetFields(),
    ],
    request: (fields, { task, details }) => {
      const differs = (/** @type {string | undefined} */ now, before = "") =>
        now !== undefined && `${lines(now)}` !== `${lines(before)}`;
      const changes = {
        prompt: fields.text === task.prompt?.replace(/\r\n?/g, "\n") ? undefined : fields.text,
        checks: differs(fields.checks, details.checks?.join("\n"))
          ? { values: lines(fields.checks) }
          : undefined,
        agent: fields.agent || undefined,
        review: fields.review ? { preset: fields.review } : undefined,
        budget: budgetOf(fields),
      };
      return { changes };
    },
  },
  hand_back: {
    method: "HandBackTask",
    label: "Hand back a commit",
    look: "primary",
    isRare: true,
    effect: ({ run, task }) => [
      "Your commit's files become its work, which is checked and reviewed. The commit must build on ",
      h("code", {}, short(task.baseCommit)),
      ", and be in ",
      h("code", {}, run.exchange),
      " under ",
      h("code", {}, `refs/retake/${run.id}/`),
      ". ",
      h("code", {}, "retake handback"),
      " does all of that from a directory.",
    ],
    fields: () => [
      field("The commit's full id", h("input.code", { name: "commit", required: true })),
      textField("What you did (optional)", { rows: 2 }),
    ],
    request: ({ commit = "", text }) => ({ commit: commit.trim(), summary: text }),
  },
  update: {
    method: "UpdateRun",
    label: "Update onto a new base",
    look: "primary",
    isRare: true,
    effect: () => "The run's result is merged with the new base, checked, and published as a new branch.",
    fields: ({ run }) =>
      field("Branch, tag or commit", h("input", { name: "onto", placeholder: run.baseBranch })),
    request: ({ onto = "" }) => ({ onto: onto.trim() }),
  },
  open: {
    method: "OpenPullRequest",
    label: "Open a pull request",
    look: "primary",
    isRare: true,
    fits: ({ repo, checkOnly, forge }) => Boolean(repo) && !checkOnly && !forge?.pullRequests,
    effect: () =>
      "Once the run has completed, its result is pushed. The pull request is then tended until it is merged or closed.",
    fields: ({ run }) => [
      field("The branch to merge into", h("input", { name: "base", placeholder: run.baseBranch })),
      option("draft", "As a draft"),
      option("each", "One for each top-level task"),
    ],
    request: ({ base = "", draft, each }) => ({
      options: { base: base.trim(), draft: Boolean(draft), perTask: Boolean(each) },
    }),
  },
  sync: {
    method: "SyncPullRequest",
    label: "Sync with the forge",
    look: "primary",
    isRare: true,
    fits: ({ forge }) => forge !== undefined,
    effect: () => "Reviews, CI and conflicts on its pull request are looked at now, and may begin a round.",
    request: () => ({}),
  },
};

/** Whether the server says that it would take this action. @param {Task} task @param {keyof typeof ACTIONS | "answer"} name */
export function allows(task, name) {
  const isProtected = task.failureCause === "FAILURE_CAUSE_PROTECTED";
  if (name === (isProtected ? "approve" : "allow")) return false;
  const wanted = `TASK_ACTION_${name === "allow" ? "APPROVE" : name.toUpperCase()}`;
  return task.actions?.some((action) => action === wanted) ?? false;
}

/** Whether it is for a person to say if the task goes on as it is. @param {Task} task */
export function isUpForApproval(task) {
  return allows(task, "approve") || allows(task, "allow") || allows(task, "override");
}
