// What the shared table leaves out, against a real server.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { inspect } from "node:util";

import { api, Client, Denied, type Tool, type ToolsOptions, Unknown, Waiting } from "remit-client";
import { DevServer } from "remit-client/testing";

import { LARGE, only, startWorld, thrown } from "./support.js";

const world = await startWorld();
const { payer } = world;

async function waiting(to: string) {
  const { intent } = await thrown(Waiting, payer.execute("payment.send", { to, cents: LARGE }, { key: to }));
  assert(intent);
  return intent;
}

async function tool(action: string, options?: ToolsOptions): Promise<Tool> {
  return only(await payer.tools({ ...options, actions: [action] }));
}

describe("the client", () => {
  after(() => world.close());

  test("a wait that runs out or is aborted has the intent as it stands", async () => {
    const { id } = await waiting("patient");
    await thrown(Waiting, payer.wait(id, { timeoutMs: 0 }));

    const controller = new AbortController();
    const watch = payer.watch([id], { signal: controller.signal });
    await watch.next();
    controller.abort();
    const { intent } = await thrown(Unknown, watch.next());
    assert.equal(intent?.state, "AWAITING_APPROVAL");

    await world.decide("approve", id);
    await payer.wait(id, { timeoutMs: Infinity });
    assert.notEqual((await payer.receipts(id)).length, 0);
  });

  test("a batch can be waited for and rejected", async () => {
    const members = [{ action: "payment.send", params: { to: "batch", cents: LARGE } }];
    const { batch } = await thrown(Waiting, payer.executeBatch(members, { key: "batch" }));
    assert(batch);
    await thrown(Waiting, payer.waitBatch(batch.id, { timeoutMs: 0 }));
    await world.dev.client("approver").rejectBatch(batch);
    await thrown(Denied, payer.waitBatch(batch.id));
  });

  test("a sub-agent's token stays out of logs, and its grant can be revoked", async () => {
    const given = await payer.delegate("pay", { newPrincipal: "worker", ttlMs: 3_600_000, maxAmount: { EUR: 500n } });
    assert(!inspect(given).includes(given.token));
    const worker = new Client(world.dev.url, { token: given.token });
    await worker.execute("payment.send", { to: "worker", cents: 1 }, { key: "worker/1" });
    await payer.revokeGrant(given.grant?.name ?? "");
    await assert.rejects(worker.execute("payment.send", { to: "worker", cents: 1 }, { key: "worker/2" }));
    assert.equal(world.paid("worker"), 1);
  });

  test("any method and stream can be called", async () => {
    const proposal = { action: "payment.send", params: { to: "raw", cents: 7 }, idempotencyKey: "raw" };
    const states = [];
    for await (const { intent } of payer.stream(api.STREAM_EXECUTE, { execute: { proposal, wait: 30_000 } })) {
      states.push(intent?.state);
    }
    assert.deepEqual(states, ["SUCCEEDED"]);
    const { intents } = await payer.call(api.LIST_INTENTS, { since: new Date(0), states: ["SUCCEEDED"] });
    assert(intents.some((intent) => intent.amount === "7"));
    assert.equal((await payer.actions()).length, 2);
  });

  test("a tool has the action's params and Remit's own arguments", async () => {
    const { name, schema } = await tool("payment.send");
    assert.equal(name, "payment_send");
    assert.deepEqual(schema.required, ["to", "cents"]);
    assert.deepEqual(Object.keys(schema.properties ?? {}).sort(), ["cents", "memo", "remit_again", "remit_note", "to"]);
    await assert.rejects(tool("paymnt.send"), /may not propose "paymnt.send"; it may propose: payment/);
  });

  test("a tool's read is fresh, even when its call is repeated", async () => {
    const count = await tool("payment.count");
    const read = () => payer.callTool(count, '{"to": "counted"}', { job: "count", callId: "1" });
    assert.deepEqual((await read()).toJSON().result, { count: 0 });
    await payer.execute("payment.send", { to: "counted", cents: 1 }, { key: "counted" });
    assert.deepEqual((await read()).toJSON().result, { count: 1 });
  });

  test("a named key holds across jobs, rewording and remit_again", async () => {
    const send = await tool("payment.send", { key: () => "rent/2030-01" });
    const call = (job: string, args: object) => payer.callTool(send, { to: "rent", ...args }, { job, callId: "1" });
    const first = await call("a", { cents: 100 });
    assert.match((await call("b", { cents: 101 })).next, /covers the same work with other arguments/);
    assert.match((await call("c", { cents: 100, remit_again: first.intent?.id })).next, /started nothing new\.$/);
    assert.equal(world.paid("rent"), 1);
  });

  test("a tool reports bad arguments, and starts nothing", async () => {
    const send = await tool("payment.send");
    const good = { to: "never", cents: 1 };
    const bad = ["{", [], { ...good, remit_again: "in_none" }, { ...good, remit_note: 1 }, { ...good, x: 0.1 + 0.2 }];
    for (const args of bad) {
      const report = await payer.callTool(send, args, { job: "bad", callId: "1" });
      assert.match(report.next, /what is wrong with its arguments/);
    }
    assert.equal(world.paid("never"), 0);
  });

  test("the test server says why it cannot start or give a client", async () => {
    await assert.rejects(DevServer.start({ binary: "./no-such-remit" }), /set REMIT_BINARY/);
    await assert.rejects(DevServer.start({ args: ["--no-such-flag"] }), /did not start:\n.*no-such-flag/);
    assert.throws(() => world.dev.client("nobody"), /it has approver, drafter, payer/);
  });
});
