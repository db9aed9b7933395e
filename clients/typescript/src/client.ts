import { randomUUID } from "node:crypto";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { DescMethod, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import * as grpc from "@grpc/grpc-js";

import { Backoff } from "./backoff.js";
import { connect, headers, type ClientOptions } from "./connection.js";
import { explain, RetakeError } from "./errors.js";
import type { ChangedFile } from "./gen/retake/v1/diff_pb.js";
import type { Event } from "./gen/retake/v1/event_pb.js";
import type { PlanSchema, PullRequestOptionsSchema, TaskSpecSchema } from "./gen/retake/v1/plan_pb.js";
import type { FindingSchema } from "./gen/retake/v1/result_pb.js";
import type { Run, Task } from "./gen/retake/v1/run_pb.js";
import { RunService } from "./gen/retake/v1/run_service_pb.js";

type Methods = typeof RunService.method;
/** The name of a call of the API, such as `cancelTask`. */
export type Method = keyof Methods;
export type Request<M extends Method> = MessageInitShape<Methods[M]["input"]>;
export type Reply<M extends Method> = MessageShape<Methods[M]["output"]>;
type Unary = { [M in Method]: Methods[M]["methodKind"] extends "unary" ? M : never }[Method];

interface Abortable {
  signal?: AbortSignal;
}

/** A connection to a Retake server. */
export class Client {
  private readonly channel: grpc.Client;
  private readonly metadata: grpc.Metadata;
  private readonly patienceMs: number;

  constructor(options: ClientOptions = {}) {
    this.metadata = headers(options);
    this.channel = connect(options);
    this.patienceMs = options.patienceMs ?? 60_000;
  }

  close(): void {
    this.channel.close();
  }

  /** Makes any call that has one reply, with a request id and retries. */
  async call<M extends Unary>(method: M, request: Request<M>, { signal }: Abortable = {}): Promise<Reply<M>> {
    const { input }: DescMethod = RunService.method[method];
    const given = "requestId" in request && request.requestId;
    const repeatable = "requestId" in input.field && !given ? { ...request, requestId: randomUUID() } : request;
    const backoff = new Backoff(this.patienceMs, signal);
    for (;;) {
      try {
        return await this.once(method, repeatable, signal);
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  /** Makes any call once, and yields its replies. */
  async *stream<M extends Method>(
    method: M,
    request: Request<M>,
    { signal }: Abortable = {},
  ): AsyncGenerator<Reply<M>, void> {
    signal?.throwIfAborted();
    const { name, input, output }: DescMethod = RunService.method[method];
    const call = this.channel.makeServerStreamRequest(
      `/${RunService.typeName}/${name}`,
      (bytes: Uint8Array) => Buffer.from(bytes),
      (bytes) => fromBinary(output, bytes),
      toBinary(input, create(input, request)),
      this.metadata,
    );
    // Cancelling raises an error, which would end the process once the loop below has stopped listening.
    call.on("error", () => undefined);
    const cancel = () => call.cancel();
    signal?.addEventListener("abort", cancel);
    try {
      for await (const reply of call) yield reply as Reply<M>;
    } catch (error) {
      signal?.throwIfAborted();
      throw explain(error as grpc.ServiceError);
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }

  /**
   * Starts a run of a plan, which as text is YAML or JSON. One request id starts one run.
   * With `checkOnly`, the run starts no agent: it runs `setup` and the checks on the base.
   * With `after`, it waits until that run has completed, and starts from its result.
   */
  async submit(
    plan: string | MessageInitShape<typeof PlanSchema>,
    options: { requestId?: string; checkOnly?: boolean; after?: string } & Abortable = {},
  ): Promise<Run> {
    const source: Request<"submitRun">["source"] =
      typeof plan === "string" ? { case: "planText", value: plan } : { case: "plan", value: plan };
    const { requestId, checkOnly, after } = options;
    return runOf(await this.call("submitRun", { source, requestId, checkOnly, afterRunId: after }, options));
  }

  /** Answers a task's question. With `waitId`, only if that is still its `waiting.id`. */
  async answer(
    runId: string,
    path: string,
    text: string,
    options: { waitId?: string; requestId?: string } & Abortable = {},
  ): Promise<Run> {
    const { waitId, requestId } = options;
    return runOf(await this.call("answerTask", { runId, path, text, waitId, requestId }, options));
  }

  /**
   * Approves a task's candidate or subtasks, or allows the protected changes that failed it.
   * With `waitId` or `commit`, only if that is still its `waiting.id` or its `commit`.
   * `overrideRejection` lands a failed task in spite of its checks and its review.
   */
  async approve(
    runId: string,
    path: string,
    options: { waitId?: string; commit?: string; overrideRejection?: boolean; requestId?: string } & Abortable = {},
  ): Promise<Run> {
    const { waitId, commit, overrideRejection, requestId } = options;
    return runOf(await this.call("approveTask", { runId, path, waitId, commit, overrideRejection, requestId }, options));
  }

  /**
   * Sends a task back to its agent, with any `comments` on files and lines.
   * With `waitId` or `commit`, only if that is still its `waiting.id` or its `commit`.
   */
  async reject(
    runId: string,
    path: string,
    feedback: string,
    options: {
      comments?: MessageInitShape<typeof FindingSchema>[];
      commit?: string;
      waitId?: string;
      requestId?: string;
    } & Abortable = {},
  ): Promise<Run> {
    const { comments, commit, waitId, requestId } = options;
    return runOf(await this.call("rejectTask", { runId, path, feedback, comments, commit, waitId, requestId }, options));
  }

  /** Drops a task for good, and unless `keepDependents`, those that need it. */
  async skip(
    runId: string,
    path: string,
    options: { reason?: string; keepDependents?: boolean; requestId?: string } & Abortable = {},
  ): Promise<Run> {
    const { reason, keepDependents, requestId } = options;
    return runOf(await this.call("skipTask", { runId, path, reason, keepDependents, requestId }, options));
  }

  /** Adds subtasks, which as text are a list in YAML or JSON. A run that has ended goes on. */
  async add(
    runId: string,
    path: string,
    tasks: string | MessageInitShape<typeof TaskSpecSchema>[],
    options: { requestId?: string } & Abortable = {},
  ): Promise<Run> {
    const given = typeof tasks === "string" ? { tasksText: tasks } : { tasks };
    return runOf(await this.call("addTasks", { runId, path, ...given, requestId: options.requestId }, options));
  }

  /** Gives what has not landed the prompt, budget and settings that `changes` sets. */
  async amend(
    runId: string,
    path: string,
    changes: MessageInitShape<typeof TaskSpecSchema>,
    options: { requestId?: string } & Abortable = {},
  ): Promise<Run> {
    return runOf(await this.call("amendTask", { runId, path, changes, requestId: options.requestId }, options));
  }

  /**
   * Makes a commit's files a task's work, to be checked and reviewed like an agent's. `commit` is a full id, and
   * builds on the task's `baseCommit`. Push it to the run's `exchange` first, under `refs/retake/<run>/`.
   */
  async handBack(
    runId: string,
    path: string,
    commit: string,
    options: { summary?: string; requestId?: string } & Abortable = {},
  ): Promise<Run> {
    const { summary, requestId } = options;
    return runOf(await this.call("handBackTask", { runId, path, commit, summary, requestId }, options));
  }

  /** Starts to merge a completed run's result with `onto`, or else with its `baseBranch`. */
  async update(runId: string, options: { onto?: string; requestId?: string } & Abortable = {}): Promise<Run> {
    const { onto, requestId } = options;
    return runOf(await this.call("updateRun", { runId, onto, requestId }, options));
  }

  /** Asks for a run's pull request. `forge.due` is set until the service has looked. */
  async openPullRequest(
    runId: string,
    options: MessageInitShape<typeof PullRequestOptionsSchema> = {},
    abortable: Abortable = {},
  ): Promise<Run> {
    return runOf(await this.call("openPullRequest", { runId, options }, abortable));
  }

  /** Has the forge service look at a run's pull requests at once. */
  async syncPullRequest(runId: string, options: Abortable = {}): Promise<Run> {
    return runOf(await this.call("syncPullRequest", { runId }, options));
  }

  /** A run, without its tasks. */
  async get(runId: string, options: Abortable = {}): Promise<Run> {
    return { ...runOf(await this.call("getRun", { runId, pageSize: 1 }, options)), tasks: [] };
  }

  /** All of a run's tasks, by id. */
  async *tasks(runId: string, options: { pageSize?: number } & Abortable = {}): AsyncGenerator<Task, void> {
    let pageToken = "";
    do {
      const reply = await this.call("getRun", { runId, pageSize: options.pageSize, pageToken }, options);
      yield* runOf(reply).tasks;
      // `last` may come to mean another run.
      runId = runOf(reply).id;
      pageToken = reply.nextPageToken;
    } while (pageToken);
  }

  /** All runs that match, newest first. */
  async *runs(filters: Request<"listRuns"> = {}, options: Abortable = {}): AsyncGenerator<Run, void> {
    let pageToken = filters.pageToken ?? "";
    do {
      const reply = await this.call("listRuns", { ...filters, pageToken }, options);
      yield* reply.runs;
      pageToken = reply.nextPageToken;
    } while (pageToken);
  }

  /** How agents, evaluators and checks have done in the runs that match. */
  async stats(filters: Request<"getStats"> = {}, options: Abortable = {}): Promise<Reply<"getStats">> {
    return this.call("getStats", filters, options);
  }

  /** The files of an attempt's change, or else of the whole run's. */
  async *changedFiles(runId: string, options: { taskId?: number } & Abortable = {}): AsyncGenerator<ChangedFile, void> {
    const diff = { taskId: options.taskId };
    let pageToken = "";
    do {
      const reply = whole(await this.call("listChangedFiles", { runId, diff, pageToken }, options));
      yield* reply.files;
      pageToken = reply.nextPageToken;
    } while (pageToken);
  }

  /** The same change as `retake diff` prints it. */
  async patch(runId: string, options: { taskId?: number } & Abortable = {}): Promise<Buffer> {
    const request = { runId, diff: { taskId: options.taskId }, commit: "", offset: 0n };
    const pages: Uint8Array[] = [];
    for (;;) {
      const { data, hasMore, commit } = whole(await this.call("getPatch", request, options));
      pages.push(data);
      if (!hasMore) return Buffer.concat(pages);
      [request.commit, request.offset] = [commit, request.offset + BigInt(data.length)];
    }
  }

  /** The run, once it has ended or can only go on with a person's word. */
  async wait(runId: string, options: Abortable = {}): Promise<Run> {
    for (;;) {
      // Patience starts anew whenever the server has answered this.
      runId = (await this.get(runId, options)).id;
      try {
        return runOf(await this.once("waitRun", { runId }, options.signal));
      } catch (error) {
        await new Backoff(this.patienceMs, options.signal).after(error);
      }
    }
  }

  /** A run's events until it has ended, each once and in order, across any break. */
  async *watch(runId: string, options: { afterVersion?: bigint } & Abortable = {}): AsyncGenerator<Event, void> {
    const request = { runId, afterVersion: options.afterVersion };
    const backoff = new Backoff(this.patienceMs, options.signal);
    for (;;) {
      try {
        for await (const reply of this.stream("watchRun", request, options)) {
          backoff.reset();
          request.runId = runOf(reply).id;
          for (const event of reply.events) {
            request.afterVersion = event.version;
            yield event;
          }
        }
        return;
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  // On the wire, a call with one reply is a stream of one.
  private async once<M extends Unary>(method: M, request: Request<M>, signal?: AbortSignal): Promise<Reply<M>> {
    let only: Reply<M> | undefined;
    for await (const reply of this.stream(method, request, { signal })) only = reply;
    if (!only) throw new Error(`the server sent no reply to ${method}`);
    return only;
  }
}

function runOf({ run }: { run?: Run }): Run {
  if (!run) throw new Error("the server's reply has no run");
  return run;
}

/** Part of a change must not pass for all of it. */
function whole<T extends { shortfall: string }>(reply: T): T {
  if (!reply.shortfall) return reply;
  throw new RetakeError({ code: grpc.status.FAILED_PRECONDITION, details: `the change is incomplete: ${reply.shortfall}` });
}
