import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { remitTools, wait } from "remit-client/langgraph";

import { agent, reports, sharedCases } from "./agents.js";
import { LARGE, only, startWorld } from "./support.js";

process.env.LANGSMITH_TRACING = "false";
process.env.LANGSMITH_TRACING_V2 = "false";
process.env.LANGCHAIN_TRACING = "false";
process.env.LANGCHAIN_TRACING_V2 = "false";

const world = await startWorld();
const { play, close } = await agent(world, "langgraph");

describe("LangGraph", { concurrency: 2 }, () => {
  after(() => Promise.all([close(), world.close()]));
  sharedCases(world, play);

  test("a resume value gives no authority, so it interrupts again", async () => {
    const { paused } = await play("eager", { calls: [{ to: "eager", cents: LARGE }] });
    for (const resume of [true, true, null]) {
      assert.deepEqual(await play("eager", { resume }), { told: [], paused });
    }
    assert.equal(world.paid("eager"), 0);

    const waiting = wait(world.payer, [{ intent_id: only(paused), summary: "", url: "", tool: "", call_id: "" }]);
    const approved = await world.decide("approve", only(paused));
    await waiting;
    assert.equal(approved.executor, "", "it is held until the graph resumes");
    assert.equal(only(reports(await play("eager", { resume: null }))).state, "SUCCEEDED");
    assert.equal(world.paid("eager"), 1);
  });

  test("a graph that cannot pause tells the model that the call waits", async () => {
    const transcript = await play("forgetful", { calls: [{ to: "forgetful", cents: LARGE }], variant: "forgetful" });
    assert.equal(only(reports(transcript)).state, "AWAITING_APPROVAL");
  });

  test("with no thread_id nothing is sent", async () => {
    const { told } = await play(undefined, { calls: [{ to: "jobless", cents: 100 }], variant: "forgetful" });
    assert.match(only(told).text, /need a thread_id or a job/);
    assert.equal(world.paid("jobless"), 0);
  });

  test("a job takes the place of the thread_id", async () => {
    const actions = ["payment.send"];
    const fixed = only(await remitTools(world.payer, { actions, job: "order/1" }));
    const derived = only(await remitTools(world.payer, { actions, job: (config) => config.tags?.[0] }));
    const args = { to: "override", cents: 100 };
    await fixed.invoke(args, { configurable: { thread_id: "a" } });
    await derived.invoke(args, { configurable: { thread_id: "b" }, tags: ["order/1"] });
    await assert.rejects(derived.invoke(args, { configurable: { thread_id: "c" } }), /job must name the work/);
    assert.equal(world.paid("override"), 1);
  });
});
