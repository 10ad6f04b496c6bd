// What all adapters share, against a real Remit and a bank that pays as often as it is asked.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";

import type { CallToolOptions, Report, ToolsOptions } from "remit-client";

import { LARGE, only, startWorld } from "./support.js";

const world = await startWorld();
const { payer, paid } = world;

/** Gives a way to call one tool in a new job. Each call has a new id, as when a model plans again. */
async function newJob(options: ToolsOptions = {}) {
  const tool = only(await payer.tools({ actions: ["payment.send"], ...options }));
  const job = randomUUID();
  return (args: unknown, more: Partial<CallToolOptions> = {}) =>
    payer.callTool(tool, args, { job, callId: randomUUID(), ...more });
}

function again(args: object, earlier: Report): object {
  assert(earlier.intent);
  return { ...args, remit_again: earlier.intent.id };
}

describe("a tool", () => {
  after(() => world.close());

  test("has the action's params and Remit's own arguments", async () => {
    const { name, schema } = only(await payer.tools({ actions: ["payment.send"] }));
    assert.equal(name, "payment_send");
    assert.deepEqual(schema.required, ["to", "cents"]);
    assert.deepEqual(Object.keys(schema.properties ?? {}).sort(), ["cents", "memo", "remit_again", "remit_note", "to"]);
    await assert.rejects(newJob({ actions: ["paymnt.send"] }), /may not propose "paymnt.send"; it may propose: pay/);
  });

  test("makes one intent of a request, however it is written", async () => {
    const call = await newJob();
    await call({ to: "spelt", cents: 4200 });
    for (const args of [
      '{"cents": 42.00e2, "to": "spelt"}',
      { to: "spelt", cents: 4200n, memo: null, remit_again: "" },
    ]) {
      assert.match((await call(args)).next, /started nothing new/);
    }
    assert.equal(paid("spelt"), 1);
  });

  test("pays once more for each remit_again, however often the plan is replayed", async () => {
    const call = await newJob();
    const args = { to: "thrice", cents: 1 };
    for (let replay = 0; replay < 2; replay++) {
      const first = await call(args);
      const second = await call(again(args, first));
      await call(again(args, second));
    }
    assert.equal(paid("thrice"), 3);
  });

  test("does not get round an intent by naming one from elsewhere", async () => {
    const call = await newJob();
    const callElsewhere = await newJob();
    const large = { to: "open", cents: LARGE };
    const waiting = await call(large);
    const elsewhere = await callElsewhere(large);
    assert.equal((await call(again(large, elsewhere))).holder?.id, elsewhere.intent?.id);
    await world.decide("reject", elsewhere.intent?.id ?? "");
    assert.equal((await call(again(large, elsewhere))).intent?.id, waiting.intent?.id);

    const small = { to: "done", cents: 1 };
    await call(small);
    await call(again(small, await call({ to: "another", cents: 1 })));
    assert.equal(paid("done"), 1);
  });

  test("with a key function, lets a denied request be mended once in any job", async () => {
    const key = () => "rent/2030-01";
    const call = await newJob({ key });
    const callElsewhere = await newJob({ key });
    const args = { to: "rent", cents: 100 };
    const denied = await call({ ...args, to: "blocked" });
    assert.equal((await call(args)).holder?.id, denied.intent?.id);
    const mended = await call(again(args, denied));
    assert.equal((await callElsewhere(again({ ...args, cents: 101 }, denied))).holder?.id, mended.intent?.id);
    assert.match((await callElsewhere(again(args, mended))).next, /started nothing new\.$/);
    assert.equal(paid("rent"), 1);
  });

  test("tells a replayed plan of the second try, and not of the first that failed", async () => {
    const call = await newJob();
    const args = { to: "replayed", cents: LARGE };
    const first = await call(args);
    await payer.cancel(first.intent?.id ?? "");
    const second = await call(again(args, first));
    assert.notEqual(second.intent?.id, first.intent?.id);
    assert.equal((await call(args)).intent?.id, second.intent?.id);
  });

  test("sends a held call only when it is made again", async () => {
    const call = await newJob();
    const args = { to: "held", cents: LARGE };
    const { held, intent } = await call(args, { hold: true });
    assert(held && intent);
    assert.equal((await world.decide("approve", intent.id)).executor, "");
    assert.equal((await call(args, { hold: true })).intent?.state, "SUCCEEDED");

    const unheld = { to: "unheld", cents: LARGE };
    await call(unheld);
    assert.equal((await call(unheld, { hold: true })).held, false);
  });

  test("reads afresh, even under a used call id", async () => {
    const read = await newJob({ actions: ["payment.count"] });
    for (let count = 0; count < 4; count++) {
      assert.deepEqual((await read({ to: "counted" }, { callId: "1" })).toJSON().result, { count });
      await payer.execute("payment.send", { to: "counted", cents: 1 }, { key: `counted/${count}` });
    }
  });

  test("takes 16 digits only if the text or the schema shows that they were not rounded", async () => {
    const call = await newJob();
    for (const written of ["4503599627370497.5", "4503599627370499.9"]) {
      assert.match((await call({ to: "long", cents: 1, rates: [JSON.parse(written)] })).text, /may have been rounded/);
    }
    for (const args of [{ to: "blocked", cents: 4503599627370497 }, '{"to": "blocked", "cents": 4503599627370497}']) {
      assert.equal((await call(args)).intent?.params.cents, 4503599627370497);
    }
  });

  test("awaits a key function", async () => {
    const call = await newJob({ key: () => Promise.resolve("awaited") });
    await call({ to: "awaited", cents: 1 });
    assert.equal((await payer.find("awaited"))?.state, "SUCCEEDED");
  });

  test("reports bad arguments, and starts nothing", async () => {
    const call = await newJob();
    const good = { to: "never", cents: 1 };
    for (const args of ["{", [], { ...good, remit_again: "in_none" }, { ...good, remit_note: 1 }]) {
      assert.match((await call(args)).next, /what is wrong with its arguments/);
    }
    assert.match((await call({ ...good, rate: 0.1 + 0.2 })).text, /may have been rounded/);
    const keyless = await newJob({ key: () => assert.fail("no invoice") });
    assert.match((await keyless(good)).text, /do not say which work is meant/);
    assert.equal(paid("never"), 0);
  });
});
