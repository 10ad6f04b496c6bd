// What the shared table leaves out, against a real server.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { inspect } from "node:util";

import { api, Client, Denied, Unknown, Waiting } from "remit-client";
import { DevServer } from "remit-client/testing";

import { LARGE, only, startWorld, thrown } from "./support.js";

const world = await startWorld();
const { payer } = world;

async function waiting(to: string) {
  const { intent } = await thrown(Waiting, payer.execute("payment.send", { to, cents: LARGE }, { key: to }));
  assert(intent);
  return intent;
}

describe("the client", () => {
  after(() => world.close());

  test("a wait that runs out or is aborted has the intent as it stands", async () => {
    const { id } = await waiting("patient");
    assert.equal((await payer.find("patient"))?.id, id);
    assert.equal(await payer.find("unused"), undefined);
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

  test("a watch takes one id or an iterable of them", async () => {
    const { id } = await payer.execute("payment.send", { to: "watched", cents: 1 }, { key: "watched" });
    for (const ids of [id, new Set([id])]) {
      for await (const intent of payer.watch(ids)) {
        assert.equal(intent.id, id);
      }
    }
    assert.throws(() => payer.watch(id, id as never), /as one array/);
  });

  test("a participant can wake a route, and receive and read what it is sent", async () => {
    const drafter = world.dev.client("drafter");
    const run = await drafter.openRun("notes", "1", { key: "notes/1" });
    await payer.activate(run, "second-look", { reason: "to be sure" });
    const body = Buffer.from("the whole text");
    const sent = await drafter.send(run, "check", { summary: { text: "fine" }, body });

    const { messages, next } = await payer.receive(run, { waitMs: 30_000 });
    const { handle } = only(messages.filter((message) => message.task === "check"));
    assert.equal(handle, only(sent.messages).handle);
    assert.deepEqual((await payer.receive(run, { after: next })).messages, []);
    const artefact = await payer.artefact(handle);
    assert.deepEqual(artefact.summary, { text: "fine" });
    assert.deepEqual(Buffer.from(artefact.body), body);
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

  test("the test server says why it cannot start or give a client", async () => {
    await assert.rejects(DevServer.start({ binary: "./no-such-remit" }), /set REMIT_BINARY/);
    await assert.rejects(DevServer.start({ args: ["--no-such-flag"] }), /did not start:\n.*no-such-flag/);
    assert.throws(() => world.dev.client("nobody"), /it has approver, drafter, payer/);
  });
});
