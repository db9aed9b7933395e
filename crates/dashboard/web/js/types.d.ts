// The types that all pages share. `scripts/check-dashboard` generates those of messages from the protos.
// They are in protobuf's JSON mapping: a field that is zero or empty is absent, and a 64-bit number is a
// string. A field is named here only where the server promises more than its proto does.

import type * as diff from "../../generated/retake/v1/diff_pb.js";
import type * as event from "../../generated/retake/v1/event_pb.js";
import type * as plan from "../../generated/retake/v1/plan_pb.js";
import type * as result from "../../generated/retake/v1/result_pb.js";
import type * as run from "../../generated/retake/v1/run_pb.js";
import type * as service from "../../generated/retake/v1/run_service_pb.js";
import type * as subagent from "../../generated/retake/v1/subagent_pb.js";

/** A message in which these fields are never absent. */
type Always<Message, Field extends keyof Message> = Message & Required<Pick<Message, Field>>;

/** A message in which some fields have narrower types. */
type Narrowed<Message, Fields extends Message> = Omit<Message, keyof Fields> & Fields;

declare global {
  interface Run extends Always<run.RunJson, "id"> {
    usage?: Usage;
    tasks?: Task[];
  }

  interface Task extends Always<run.TaskJson, "id" | "anchorId" | "path" | "attempt" | "state"> {
    waiting?: Always<run.WaitingJson, "reason">;
    evaluations?: Always<run.EvaluationJson, "evaluator">[];
    usage?: Usage;
    totalUsage?: Usage;
    budget?: Budget;
    jobs?: Job[];
    words?: Always<event.WordJson, "kind">[];
    proposedSubtasks?: TaskSpec[];
    baseFailure?: FailedCheck;
  }

  interface TaskSpec extends Always<plan.TaskSpecJson, "key"> {
    tasks?: TaskSpec[];
    budget?: Budget;
  }

  interface Job extends Always<run.JobRecordJson, "id" | "phase" | "startTime"> {
    usage?: Usage;
  }

  // The mapping also allows "NaN" and "Infinity" for a double. The server keeps money as an integer.
  type Usage = Narrowed<result.UsageJson, { costUsd?: number }>;
  type Budget = Narrowed<plan.BudgetJson, { usd?: number }>;

  type FailedCheck = Always<result.FailedCheckJson, "command">;
  type Subagent = Always<subagent.SubagentContextJson, "id">;
  type Executor = Always<run.ExecutorJson, "id">;
  type Pause = Always<run.PauseJson, "key" | "endTime">;
  type Rejection = event.RejectionJson;
  type Verdict = result.VerdictJson;
  type Finding = result.FindingJson;
  type Warning = result.WarningJson;

  type FileSummary = Always<diff.ChangedFileJson, "path">;

  /** `Source` in `src/api/log.rs`. */
  interface LogSource {
    runId: string;
    jobId: number;
    stream: string;
    agentKind?: string;
  }

  /** `Window` in `src/api/log.rs`. */
  interface LogWindow {
    start: number;
    end: number;
    size: number;
    missing: number;
    lines: string[];
    unfinished: string[];
  }

  /** The calls that steer a task. Each returns the run afterwards. */
  type Steering =
    | `${"Answer" | "Approve" | "Reject" | "Tell" | "Retry" | "Skip" | "Cancel" | "Amend" | "HandBack"}Task`
    | "AddTasks"
    | "UpdateRun"
    | `${"Open" | "Sync"}PullRequest`;

  /** What each call under `/api` returns. */
  interface Replies extends Record<Steering | "start", { run: Run }> {
    caller: service.GetCallerResponseJson;
    workplace: { isLocal: boolean; repo: string | null };
    /** `Matches` in `src/api/log_search.rs`. */
    "log-search": { matches: { start: number; text: string }[]; hasMore: boolean };
    ListChangedFiles: Narrowed<service.ListChangedFilesResponseJson, { files?: FileSummary[] }>;
    GetStats: service.GetStatsResponseJson;
    GetPatch: service.GetPatchResponseJson;
    session: { signsIn: boolean };
    "sign-in": unknown;
    "sign-out": unknown;
    outline: Narrowed<service.GetRunResponseJson, { run: Run }>;
    /** `Changes` in `src/api/outline.rs`. It is no proto, so its version is a number. */
    changes: { run: Run; version: number };
    log: LogWindow;
    ListRuns: Narrowed<service.ListRunsResponseJson, { runs?: Run[] }>;
    GetTask: Narrowed<service.GetTaskResponseJson, { task: Task; spentBudget?: Budget }>;
    ListExecutors: Narrowed<service.ListExecutorsResponseJson, { executors?: Executor[]; pauses?: Pause[] }>;
    ListSubagentContexts: Narrowed<
      service.ListSubagentContextsResponseJson,
      { subagentContexts?: Subagent[] }
    >;
  }

  type Tone = "good" | "bad" | "busy" | "attention" | "quiet";

  /** How something stands, in a word or two. */
  interface Status {
    tone: Tone;
    icon: keyof typeof import("./parts.js").ICONS;
    text: string;
  }

  interface View {
    tag: string;
    props: Record<string, any>;
    children: Child[];
  }

  /** A string is always text. What is not a view, a string or a number shows nothing. */
  type Child = View | string | number | boolean | null | undefined | Child[];
}
