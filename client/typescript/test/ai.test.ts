import assert from "node:assert/strict";
import { after, describe, test } from "node:test";

import { api } from "remit-client";
import { remitTools } from "remit-client/ai";

import { agent, reports, sharedCases } from "./agents.js";
import { LARGE, only, startWorld } from "./support.js";

const world = await startWorld();
const { play, close } = await agent(world, "ai");

describe("the AI SDK", { concurrency: 2 }, () => {
  after(() => Promise.all([close(), world.close()]));
  sharedCases(world, play);

  test("a call that the app denies is not sent when approvers agree, nor when the model repeats it", async () => {
    const calls = [{ to: "denied", cents: LARGE }];
    const id = only((await play("denied", { calls })).paused);
    const denied = await play("denied", { resume: false });
    assert.equal(only(denied.told).text, "execution-denied");

    await world.decide("approve", id);
    const repeated = await play("denied", { calls });
    assert.deepEqual(repeated.paused, [id]);
    const { state, executor } = await world.payer.get(id);
    assert.deepEqual({ state, executor }, { state: "APPROVED", executor: "" });
    assert.equal(world.paid("denied"), 0);
  });

  test("the app's approval gives no authority, and is not asked for again once it could stop nothing", async () => {
    const calls = [{ to: "eager", cents: LARGE }];
    const id = only((await play("eager", { calls, variant: "streaming" })).paused);
    const resumed = await play("eager", { resume: true, variant: "streaming" });
    assert.equal(only(reports(resumed)).state, "AWAITING_APPROVAL");
    const repeated = await play("eager", { calls });
    assert.equal(only(reports(repeated)).state, "AWAITING_APPROVAL");
    assert.equal(world.paid("eager"), 0);

    await world.decide("approve", id);
    await world.payer.wait(id);
    assert.equal(world.paid("eager"), 1);
  });

  test("a call whose decision is lost does not slip past the app", async () => {
    const remit = await remitTools(loseFirstProposal(), { job: "slip" });
    const input = { to: "slip", cents: LARGE + 1 };
    assert.equal(await remit.toolApproval.payment_send?.(input, { toolCallId: "1" }), "not-applicable");
    await remit.tools.payment_send?.execute?.(input, { toolCallId: "1", messages: [], context: {} });

    const { intents } = await world.payer.call(api.LIST_INTENTS, { states: ["AWAITING_APPROVAL"] });
    assert.equal(only(intents.filter((intent) => intent.params.to === "slip")).executor, "");
  });

  test("calls that share an id each get their own report", async () => {
    const { tools, toolApproval } = await remitTools(world.payer, { job: "shared" });
    const options = { toolCallId: "call_0", messages: [], context: {} };
    const valid = { to: "shared", cents: 1 };
    const invalid = { to: "shared", cents: "many" };
    await toolApproval.payment_send?.(valid, options);
    await toolApproval.payment_send?.(invalid, options);
    assert.match((await tools.payment_send?.execute?.(valid, options)) as string, /SUCCEEDED/);
    assert.match((await tools.payment_send?.execute?.(invalid, options)) as string, /INVALID_PARAMS/);
  });

  test("the app is not asked about a call that someone else carries out", async () => {
    const { toolApproval } = await remitTools(world.dev.client("drafter"), { job: "draft" });
    const status = await toolApproval.payment_send?.({ to: "draft", cents: LARGE }, { toolCallId: "1" });
    assert.equal(status, "not-applicable");
  });

  test("there are no tools without a job", async () => {
    await assert.rejects(remitTools(world.payer, { job: " " }), /job must name the work/);
  });
});

function loseFirstProposal() {
  let proposals = 0;
  return world.dev.client("payer", {
    retryForMs: 0,
    async fetch(url, init) {
      const response = await fetch(url, init);
      return url.endsWith("/Propose") && proposals++ === 0 ? new Response("", { status: 502 }) : response;
    },
  });
}
