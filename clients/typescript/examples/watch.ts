// Submits a plan file, and prints its run's events: node watch.js PLAN

import { readFile } from "node:fs/promises";

import { Client, InvalidRequestError, RunStateSchema } from "retake-client";

const client = new Client();
try {
  const run = await client.submit(await readFile(process.argv[2], "utf8"));
  const print = async () => {
    for await (const event of client.watch(run.id)) console.log(`${event.version} ${event.taskPath} ${event.kind.case}`);
  };
  const [ended] = await Promise.all([client.wait(run.id), print()]);
  console.log(run.id, RunStateSchema.value[ended.state].name);
} catch (error) {
  if (!(error instanceof InvalidRequestError)) throw error;
  console.error(`bad field ${error.field}: ${error.description}`);
  process.exitCode = 1;
} finally {
  client.close();
}
