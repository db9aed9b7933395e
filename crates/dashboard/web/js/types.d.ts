// What the pages use of `proto/retake/v1`, in protobuf's JSON mapping: a field that is zero or empty
// is absent, and a 64-bit number is a string.

interface Run {
  id: string;
  namespace?: string;
  creator?: string;
  labels?: Record<string, string>;
  title?: string;
  state?: string;
  reason?: string;
  version?: string;
  repo?: string;
  branch?: string;
  usage?: Usage;
  progress?: Progress;
  needsPerson?: boolean;
  checkOnly?: boolean;
  createTime?: string;
  updateTime?: string;
  tasks?: Task[];
}

interface Progress {
  positions?: number;
  completedPositions?: number;
  skippedPositions?: number;
  tasks?: number;
  readyJobs?: number;
  runningJobs?: number;
  unpricedJobs?: string;
}

interface Usage {
  costUsd?: number;
  tokens?: Record<string, string>;
}

interface Task {
  id: number;
  anchorId: number;
  parentId?: number;
  supersedesId?: number;
  path: string;
  attempt: number;
  title?: string;
  state: string;
  phase?: string;
  waiting?: { reason: string; cause?: string; detail?: string; paths?: string[]; endTime?: string };
  failure?: string;
  rejection?: Rejection;
  baseCommit?: string;
  commit?: string;
  unchanged?: boolean;
  summary?: string;
  agent?: string;
  evaluations?: { evaluator: string; verdict?: Verdict }[];
  arbitration?: Verdict;
  usage?: Usage;
  budget?: { usd?: number; tokens?: string; jobs?: string };
  jobs?: Job[];
  words?: { person?: string; kind: string; skip?: boolean; text?: string; subject?: string }[];
  startTime?: string;
  endTime?: string;
  prompt?: string;
  abridged?: boolean;
  proposedSubtasks?: TaskSpec[];
  actions?: string[];
  skipped?: boolean;
  unpricedJobs?: string;
  resolution?: boolean;
  baseFailure?: FailedCheck;
  baseAdvice?: string;
  flakyChecks?: string[];
  waivedChecks?: string[];
  undone?: string;
  openFindings?: Finding[];
}

interface FailedCheck {
  command: string;
  onBase?: { commit?: string; output?: string };
}

interface TaskSpec {
  key: string;
  title?: string;
  prompt?: string;
  needs?: string[];
  agent?: string;
  checks?: { values?: string[] };
  tasks?: TaskSpec[];
}

interface Job {
  id: number;
  phase: string;
  evaluator?: string;
  agentKind?: string;
  startTime: string;
  endTime?: string;
  failure?: { kind?: string; cause?: string; message?: string };
  companionIds?: number[];
  usage?: Usage;
  taskSessionId?: string;
}

interface Rejection {
  cause?: string;
  findings?: Finding[];
  reason?: string;
}

interface Verdict {
  decision?: string;
  findings?: Finding[];
  reason?: string;
  rulings?: { finding: number; upheld?: boolean; reason?: string }[];
}

interface Finding {
  severity?: string;
  file?: string;
  line?: number;
  text?: string;
  source?: string;
}

interface Subagent {
  id: string;
  taskId?: number;
  parentToolCallId?: string;
  subagentType?: string;
  description?: string;
  model?: string;
  toolStatus?: string;
  agentStatus?: string;
  totalTokens?: string;
  toolUseCount?: string;
  durationMs?: string;
  settledAt?: string;
}

interface Executor {
  id: string;
  name?: string;
  labels?: string[];
  slots?: number;
  runningJobs?: number;
  draining?: boolean;
  live?: boolean;
  heartbeatTime?: string;
}

interface Pause {
  key: string;
  endTime: string;
}

interface LogWindow {
  start: number;
  end: number;
  size: number;
  lines: string[];
  unfinished: string[];
}

/** What each call under `/api` returns. */
interface Replies {
  session: { signsIn: boolean };
  "sign-in": unknown;
  "sign-out": unknown;
  outline: { run: Run; nextPageToken?: string };
  changes: { run: Run; version: number };
  log: LogWindow;
  ListRuns: { runs?: Run[]; nextPageToken?: string };
  GetTask: { task: Task };
  ListExecutors: { executors?: Executor[]; pauses?: Pause[]; nextPageToken?: string };
  ListSubagentContexts: { subagentContexts?: Subagent[]; nextPageToken?: string };
  AnswerTask: unknown;
  ApproveTask: unknown;
  RejectTask: unknown;
  TellTask: unknown;
  RetryTask: unknown;
  SkipTask: unknown;
  CancelTask: unknown;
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
