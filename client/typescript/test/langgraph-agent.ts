// An agent on LangGraph, which plays one script.

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";

import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import { Command, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { pauses, remitTools } from "remit-client/langgraph";

import { ScriptedModel } from "./langgraph-model.js";
import { client, finish, script, transcript } from "./script.js";

/** Writes every checkpoint to the script's file, as a database would keep it. */
class FileSaver extends MemorySaver {
  constructor() {
    super();
    if (existsSync(script.store)) {
      Object.assign(this, deserialize(readFileSync(script.store)));
    }
  }

  override put(...args: Parameters<MemorySaver["put"]>) {
    return super.put(...args).finally(() => this.#save());
  }

  override putWrites(...args: Parameters<MemorySaver["putWrites"]>) {
    return super.putWrites(...args).finally(() => this.#save());
  }

  #save(): void {
    writeFileSync(script.store, serialize({ storage: this.storage, writes: this.writes }));
  }
}

class FaultyHook extends BaseCallbackHandler {
  name = "faulty";
  override raiseError = true;
  override awaitHandlers = true;

  override handleToolEnd(): never {
    throw new Error("the hook failed");
  }
}

const model = new ScriptedModel(script.calls ?? [], transcript.told);
const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
  .addNode("tools", new ToolNode(await remitTools(client)))
  .addEdge(START, "model")
  .addConditionalEdges("model", toolsCondition)
  .addEdge("tools", "model")
  .compile({ checkpointer: script.variant === "forgetful" ? undefined : new FileSaver() });

const config = { configurable: { thread_id: script.job }, callbacks: script.faultyHook ? [new FaultyHook()] : [] };
const resume =
  script.resume === null ? null : new Command<unknown, never, never>({ resume: { approved: script.resume } });
const paused = pauses(await graph.invoke(script.resume === undefined ? { messages: ["Pay."] } : resume, config));
if (paused.length > 0) {
  assert.deepEqual(pauses(await graph.getState(config)), paused);
}
transcript.paused = paused.map((pause) => pause.intent_id);
finish();
