// Against the servers that `clients/check` starts.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { test, type TestContext } from "node:test";

import { Client, Code, RunState, type ClientOptions } from "retake-client";

function connect(t: TestContext, options?: ClientOptions): Client {
  const client = new Client(options);
  t.after(() => client.close());
  return client;
}

function plan(label = "none", approval = false) {
  const tasks = ["a", "b"].map((key) => ({ key, prompt: "Go." }));
  return { labels: { test: label }, agents: { script: { command: "true" } }, root: { agent: "script", tasks, approval } };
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
