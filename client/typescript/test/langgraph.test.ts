import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";

import { AIMessage } from "@langchain/core/messages";
import { MemorySaver, MessagesAnnotation, START, StateGraph, type StreamMode } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Halted, pauses, remitTools, wait } from "remit-client/langgraph";

import { agent, reports, sharedCases } from "./agents.js";
import { LARGE, only, startWorld, thrown } from "./support.js";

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

  test("with no thread_id the run ends, and nothing is sent", async () => {
    const graph = await toolGraph();
    const { message } = await thrown(Halted, graph.invoke(calling({ to: "jobless", cents: 100 })));
    assert.match(message, /need a thread_id or a job/);
    assert.equal(world.paid("jobless"), 0);
  });

  test("arguments that look like a call are not unwrapped", async () => {
    const graph = await toolGraph();
    const args = { type: "tool_call", to: "outer", cents: 1, args: { to: "inner", cents: 1 } };
    const { messages } = await graph.invoke(calling(args), { configurable: { thread_id: "wrapped" } });
    assert.match(messages.at(-1)?.text ?? "", /^{"next"/);
    assert.equal(world.paid("inner"), 0);
  });

  test("a pause is found in a stream, or the chunk is refused", async () => {
    const graph = await toolGraph(new MemorySaver());
    async function pausesIn(streamMode: StreamMode | StreamMode[], subgraphs: boolean) {
      const config = { configurable: { thread_id: randomUUID() }, streamMode, subgraphs };
      const chunks: object[] = [];
      for await (const chunk of await graph.stream(calling({ to: "streamed", cents: LARGE }), config)) {
        chunks.push(chunk as object);
      }
      return chunks.flatMap(pauses);
    }
    for (const subgraphs of [false, true]) {
      only(await pausesIn("values", subgraphs));
      only(await pausesIn("updates", subgraphs));
      only(await pausesIn(["messages", "updates"], subgraphs));
      await thrown(TypeError, pausesIn("tasks", subgraphs));
      await thrown(TypeError, pausesIn(["debug"], subgraphs));
    }
    assert.throws(() => pauses(Promise.resolve({})), /cannot read this Promise/);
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

async function toolGraph(checkpointer?: MemorySaver) {
  const tools = new ToolNode(await remitTools(world.payer));
  return new StateGraph(MessagesAnnotation).addNode("tools", tools).addEdge(START, "tools").compile({ checkpointer });
}

function calling(args: object) {
  return { messages: [new AIMessage({ content: "", tool_calls: [{ id: "call_1", name: "payment_send", args }] })] };
}
