// Against the servers that `clients/check` starts.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { Client, Code, FailureCause, RunChange, RunState, TaskAction, TaskState, WarningKind } from "retake-client";
import type { ClientOptions, Task } from "retake-client";

function connect(t: TestContext, options?: ClientOptions): Client {
  const client = new Client(options);
  t.after(() => client.close());
  return client;
}

function plan(label = "none", approval = false) {
  const tasks = ["a", "b"].map((key) => ({ key, prompt: "Go." }));
  return { labels: { test: label }, agents: { script: { command: "true" } }, root: { agent: "script", tasks, approval } };
}

/** `stuck` fails its check, and `next` needs it. */
const STUCK = `
agent: script
agents: { script: { command: "true" } }
tasks:
  - { key: stuck, prompt: Go., checks: ["false"], max_attempts: 1 }
  - { key: next, prompt: Go., needs: [stuck] }
  - { key: apart, prompt: Go. }
`;

/** Its agent asks until it is told "French", and then its work needs approval. */
const ASKING = `
prompt: Greet.
approval: true
agent: script
agents:
  script:
    command: grep -q French "$RETAKE_PROMPT_FILE" || retake report question "Which language?"
`;

/** It changes a protected path, and then fails its check. */
const PROTECTED = `
repo: ${process.env.TEST_REPO}
prompt: Go.
protect: [guarded]
checks: [test ! -e guarded]
max_attempts: 1
agent: script
agents: { script: { command: touch guarded .gitlab-ci.yml } }
`;

/** A test's own repository, with one commit on `main`. */
class Repo {
  private readonly path = mkdtempSync(join(tmpdir(), "retake-client-"));

  constructor(t: TestContext) {
    t.after(() => rmSync(this.path, { recursive: true, force: true, maxRetries: 5 }));
    this.git("init", "--initial-branch=main");
    this.git("commit", "--allow-empty", "--message=Start");
  }

  private git(...words: string[]): string {
    const settings = ["user.name=Tester", "user.email=tester@example.com", "commit.gpgsign=false"];
    const flags = settings.flatMap((setting) => ["-c", setting]);
    return execFileSync("git", ["-C", this.path, ...flags, ...words], { encoding: "utf8", stdio: "pipe" }).trim();
  }

  /** Adds a file to what `main` has, and points `ref` at that. */
  commit(file: string, ref: string): string {
    this.git("switch", "--detach", "main");
    writeFileSync(join(this.path, file), "");
    this.git("add", file);
    this.git("commit", "--message", file);
    this.git("update-ref", ref, "HEAD");
    this.git("switch", "main");
    return this.git("rev-parse", ref);
  }

  files(revision: string): string[] {
    return this.git("ls-tree", "--name-only", revision).split("\n");
  }

  /** Its agent makes a file. `broken` fails the check. */
  plan(file: string): string {
    return `
      repo: ${this.path}
      prompt: Go.
      checks: [test ! -e broken]
      max_attempts: 1
      agent: script
      agents: { script: { command: touch ${file} } }
    `;
  }
}

/** How a call fails if the task is not as the caller saw it. */
const REFUSED = { code: Code.FAILED_PRECONDITION, message: /you saw/ };

/** The last attempt of a run of one task, once it has ended or needs a person. */
async function halted(client: Client, runId: string): Promise<Task> {
  await client.wait(runId);
  const tasks = await all(client.tasks(runId));
  return tasks[tasks.length - 1];
}

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

test("a request id starts one run, and lists are read to their end", async (t) => {
  const [client, label] = [connect(t), randomUUID()];
  const first = await client.submit(plan(label), { requestId: label });
  assert.equal((await client.submit(plan(label), { requestId: label })).id, first.id);
  const second = await client.submit(plan(label));
  const runs = await all(client.runs({ labels: { test: label }, pageSize: 1 }));
  assert.deepEqual(runs.map((run) => run.id).sort(), [first.id, second.id].sort());
  assert.equal((await client.stats({ labels: { test: label } })).stats?.runs, 2n);
  const tasks = await all(client.tasks(first.id, { pageSize: 2 }));
  assert.deepEqual(tasks.map((task) => task.path), [".", "a", "b"]);
});

test("a watch can be left or aborted, and a run that waits can be cancelled", async (t) => {
  const client = connect(t);
  const { id } = await client.submit(plan("none", true));
  assert.equal((await client.wait(id)).state, RunState.WAITING);
  const watch = client.watch(id, { afterVersion: 2n });
  assert.equal((await watch.next()).value?.version, 3n);
  await watch.return();
  await assert.rejects(all(client.watch(id, { signal: AbortSignal.timeout(100) })), /Timeout|Abort/);
  await client.call("cancelTask", { runId: id });
  assert.equal((await client.wait(id)).state, RunState.CANCELLED);
});

test("a word is taken only for the request that it names", async (t) => {
  const client = connect(t);
  const { id } = await client.submit(ASKING);
  const next = async () => ({ waitId: (await halted(client, id)).waiting?.id });
  const first = await next();
  await client.answer(id, ".", "Any.", first);
  const second = await next();
  await assert.rejects(client.answer(id, ".", "French.", first), REFUSED);
  await client.answer(id, ".", "French.", second);

  const third = await next();
  await assert.rejects(client.reject(id, ".", "Formal French.", second), REFUSED);
  await client.reject(id, ".", "Formal French.", third);
  const fourth = await next();
  await assert.rejects(client.approve(id, ".", third), REFUSED);
  await client.approve(id, ".", fourth);
  assert.equal((await client.wait(id)).state, RunState.COMPLETED);
});

test("a protected change is allowed, and lands with its warnings", async (t) => {
  const client = connect(t);
  const { id } = await client.submit(PROTECTED);
  const { failureCause, baseCommit, commit } = await halted(client, id);
  assert.equal(failureCause, FailureCause.PROTECTED);
  await assert.rejects(client.approve(id, ".", { commit: baseCommit }), REFUSED);
  await client.approve(id, ".", { commit });
  assert.match((await halted(client, id)).failure, /test ! -e guarded/);
  await client.approve(id, ".", { overrideRejection: true });
  const { state, warnings } = await halted(client, id);
  assert.equal(state, TaskState.COMPLETED);
  assert.deepEqual(warnings.map(({ kind, paths }) => [kind, paths]), [
    [WarningKind.PROTECTED, ["guarded"]],
    [WarningKind.CI_SETTINGS, [".gitlab-ci.yml"]],
  ]);
});

test("a task is skipped once, with those that need it", async (t) => {
  const client = connect(t);
  const { id } = await client.submit(STUCK);
  assert.equal((await client.wait(id)).state, RunState.FAILED);
  assert.ok((await all(client.tasks(id)))[1].actions.includes(TaskAction.SKIP));
  const options = { reason: "Not tonight.", requestId: randomUUID() };
  assert.equal((await client.skip(id, "stuck", options)).progress?.skippedPositions, 2);
  assert.equal((await client.skip(id, "stuck", options)).progress?.skippedPositions, 2);
  await assert.rejects(client.skip(id, "stuck"), { code: Code.FAILED_PRECONDITION });
  assert.equal((await client.wait(id)).state, RunState.COMPLETED);
  const skipped = (await all(client.tasks(id))).filter((task) => task.skipped);
  assert.deepEqual(skipped.map((task) => task.path), ["stuck", "next"]);
  assert.deepEqual(skipped[0].words.map((word) => [word.skip, word.text]), [[true, "Not tonight."]]);
});

test("a skipped task's dependents can be kept", async (t) => {
  const client = connect(t);
  const { id } = await client.submit(STUCK);
  await client.wait(id);
  await client.skip(id, "stuck", { keepDependents: true });
  assert.equal((await client.wait(id)).state, RunState.COMPLETED);
  const [, stuck, next] = await all(client.tasks(id));
  assert.deepEqual([stuck.state, next.state], [TaskState.CANCELLED, TaskState.COMPLETED]);
});

test("tasks are added once to a run that has ended", async (t) => {
  const client = connect(t);
  const { id } = await client.wait((await client.submit(plan())).id);
  const options = { requestId: randomUUID() };
  await client.add(id, ".", [{ key: "c", prompt: "Go." }], options);
  await client.add(id, ".", [{ key: "c", prompt: "Go." }], options);
  await client.add(id, ".", "[{key: d, prompt: Go., needs: [c]}]");
  await assert.rejects(client.add(id, ".", "[{key: e, prompt: Go., needs: [z]}]"), { field: "tasks[0].needs[0]" });
  assert.equal((await client.wait(id)).state, RunState.COMPLETED);
  const paths = (await all(client.tasks(id))).map((task) => task.path);
  assert.deepEqual(new Set(paths), new Set([".", "a", "b", "c", "d"]));
});

test("a wrong check is amended with no second build", async (t) => {
  const client = connect(t);
  const { id } = await client.wait((await client.submit(STUCK)).id);
  const [changes, options] = [{ checks: { values: ["true"] } }, { requestId: randomUUID() }];
  await client.amend(id, "stuck", changes, options);
  await client.amend(id, "stuck", changes, options);
  const run = await client.wait(id);
  assert.deepEqual([run.state, run.progress?.agentJobs], [RunState.COMPLETED, 3n]);
  const words = (await all(client.tasks(id))).flatMap((task) => task.words);
  assert.deepEqual(words.map((word) => [word.change, word.subject]), [[RunChange.AMEND, "checks"]]);
});

test("a pull request is asked for", async (t) => {
  const client = connect(t);
  const { id } = await client.wait((await client.submit(new Repo(t).plan("file"))).id);
  await assert.rejects(client.syncPullRequest(id), /has no pull request/);
  assert.ok((await client.openPullRequest(id, { draft: true })).forge?.due);
  assert.ok((await client.syncPullRequest(id)).forge?.options?.draft);
});

test("a run is finished by hand, updated and followed", async (t) => {
  const [client, repo] = [connect(t), new Repo(t)];
  const { id } = await client.submit(repo.plan("broken"));
  assert.equal((await client.wait(id)).state, RunState.FAILED);
  await client.handBack(id, ".", repo.commit("mended", `refs/retake/${id}/by-hand`), { summary: "Mend it." });
  const { state, summary, handedBackBy } = await halted(client, id);
  assert.deepEqual([state, summary], [TaskState.COMPLETED, "Mend it."]);
  assert.ok(handedBackBy);
  assert.equal((await client.changedFiles(id).next()).value?.path, "mended");
  assert.match(`${await client.patch(id)}`, /^diff --git a\/mended/);
  await assert.rejects(client.reject(id, ".", "", { comments: [{ line: 1, text: "Where?" }] }), /names no file/);

  const moved = repo.commit("moved", "refs/heads/main");
  await client.update(id);
  assert.equal((await client.wait(id)).baseCommit, moved);
  const other = repo.commit("other", "refs/heads/other");
  await client.update(id, { onto: "other" });
  const run = await client.wait(id);
  assert.deepEqual([run.baseCommit, run.progress?.agentJobs], [other, 1n]);

  const later = await client.wait((await client.submit(repo.plan("later"), { after: id })).id);
  assert.equal(later.afterRunId, id);
  assert.deepEqual(repo.files(later.branch), ["later", "mended", "moved", "other"]);
});

test("a run that only checks starts no agent", async (t) => {
  const client = connect(t);
  for (const [check, state] of [["true", RunState.COMPLETED], ["false", RunState.FAILED]] as const) {
    const { root, ...rest } = plan();
    const { id } = await client.submit({ ...rest, root: { ...root, checks: { values: [check] } } }, { checkOnly: true });
    const run = await client.wait(id);
    assert.deepEqual([run.checkOnly, run.state, run.progress?.agentJobs], [true, state, 0n]);
  }
});

test("a plan's settings for checks and conflicts reach the run", async (t) => {
  const client = connect(t);
  const { root, ...rest } = plan();
  const settings = {
    exclusiveChecks: ["true"],
    checkTimeout: { seconds: 90n },
    confirmChecks: false,
    conflictReview: { preset: "light" },
  };
  await assert.rejects(client.submit({ ...rest, root: { ...root, ...settings } }), { field: "exclusive_checks[0]" });
  const { id } = await client.submit({ ...rest, root: { ...root, ...settings, checks: { values: ["true"] } } });
  const [{ kind }] = await all(client.watch(id));
  assert.equal(kind.case, "runSubmitted");
  const stored = kind.value.plan?.root;
  assert.deepEqual([stored?.exclusiveChecks, stored?.checkTimeout?.seconds, stored?.confirmChecks], [["true"], 90n, false]);
  assert.deepEqual(stored?.conflictReview?.evaluators.map(({ name }) => name), ["review"]);
  assert.equal((await client.get(id)).state, RunState.COMPLETED);
});

test("format and protect need a repository", async (t) => {
  const client = connect(t);
  const { root, ...rest } = plan();
  const given = { values: ["x"] };
  await assert.rejects(client.submit({ ...rest, root: { ...root, format: given } }), { field: "format" });
  await assert.rejects(client.submit({ ...rest, root: { ...root, protect: given } }), { field: "protect" });
});

test("a wrong token is refused", async (t) => {
  await assert.rejects(connect(t, { token: "wrong" }).get("last"), { code: Code.UNAUTHENTICATED });
});

test("patience runs out", async (t) => {
  const client = connect(t, { server: `${process.env.TEST_SOCKET}-no`, patienceMs: 200 });
  await assert.rejects(client.get("last"), { code: Code.UNAVAILABLE });
});

test("it connects by socket and by TLS", async (t) => {
  const tls = { ca: readFileSync(process.env.TEST_TLS_CA ?? "") };
  for (const options of [{ server: process.env.TEST_SOCKET }, { server: process.env.TEST_TLS_SERVER, tls }]) {
    const client = connect(t, options);
    assert.equal((await client.wait((await client.submit(plan())).id)).state, RunState.COMPLETED);
  }
});

test("TLS settings are never ignored", () => {
  assert.throws(() => new Client({ tls: {} }), /https:/);
});
