import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";

import { Refused, type Task } from "remit-client";

import { startWorld, thrown } from "./support.js";

const world = await startWorld();
after(() => world.close());
const drafter = world.dev.client("drafter");

function open(subject: string): Promise<string> {
  return drafter.openRun("notes", subject, { key: subject });
}

test("a lost lease aborts its handler, and the loop goes on to send the next result", async () => {
  const first = await open("lost");
  const second = await open("kept");
  const stop = new AbortController();
  const handler = async (task: Task) => {
    if (task.run === first) {
      await Promise.all([once(task.signal, "abort"), drafter.cancelRun(first)]);
      task.signal.throwIfAborted();
    }
    stop.abort();
    return { text: task.subject };
  };
  await drafter.work("notes", handler, { leaseMs: 150, stop: stop.signal });
  const inputs = await world.payer.gather(second, "file");
  assert.deepEqual(inputs.of("draft").summary, { text: "kept" });
});

test("a handler's error or a stop releases the task, and one failure is one event", async () => {
  const run = await open("released");
  await thrown(
    SyntaxError,
    drafter.work("notes", () => Promise.reject(new SyntaxError())),
  );
  await thrown(
    TypeError,
    drafter.work("notes", () => "text"),
  );
  const stop = new AbortController();
  await drafter.work("notes", () => stop.abort(), { stop: stop.signal });
  const task = await drafter.claimTask("notes");
  assert.equal(task?.run, run);
  assert.deepEqual(await task.fail(), await task.fail());
});

test("an outage is waited out, and a stop ends the wait", async () => {
  const stop = new AbortController();
  const away = () => {
    setImmediate(() => setImmediate(() => stop.abort()));
    return Promise.resolve(new Response("", { status: 503 }));
  };
  const client = world.dev.client("drafter", { fetch: away, retryForMs: 0 });
  await client.work("notes", () => assert.fail("there is no task"), { stop: stop.signal });
  assert(stop.signal.aborted);
});

test("a refusal for good ends the loop", async () => {
  const refused = await thrown(
    Refused,
    drafter.work("notes", () => ({}), { task: "file" }),
  );
  assert.equal(refused.reason, "NOT_OWNER");
});

test("a run can lack an edge", async () => {
  const without = [{ fromTask: "draft", toTask: "file" }];
  const run = await drafter.openRun("notes", "trial", { key: "trial", without });
  assert.deepEqual((await drafter.getRun(run)).without, without);
});
