// Remit's actions as tools for LangGraph.js.
//
//     const tools = await remitTools(client, { purpose: "invoices" });
//     graph.addNode("tools", new ToolNode(tools));
//
// A call that needs approval interrupts the graph. On a resume the tool runs again and asks Remit, so the value
// of a resume decides nothing.

import { randomUUID } from "node:crypto";

import { ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import { DynamicStructuredTool, type StructuredTool, type ToolRunnableConfig } from "@langchain/core/tools";
import { INTERRUPT, interrupt, isGraphBubbleUp, isInterrupted, type StateSnapshot } from "@langchain/langgraph";

import { type Client, connectionOf } from "./client.js";
import { messageOf } from "./errors.js";
import { decisions, type WaitOptions } from "./following.js";
import { isPlainObject, typeName } from "./json.js";
import { checkJob } from "./tool-calls.js";
import type { Tool, ToolsOptions } from "./tools.js";

// Keys that tell a state from a snapshot, and from the chunks of the modes tasks and debug, and of streamEvents.
const SNAPSHOT = ["config", "values", "next", "tasks"];
const OTHER_CHUNKS = [
  ["id", "name", "interrupts"],
  ["step", "type", "payload"],
  ["event", "run_id", "data"],
];
const READABLE = 'give it what invoke or getState gave, or a chunk of the stream mode "updates" or "values"';

export interface RemitToolsOptions extends ToolsOptions {
  /** Names the work that the agent is doing. It must be the same after a crash, and by default is the thread_id. */
  job?: string | ((config: RunnableConfig) => string | undefined) | undefined;
}

/** A call that waits for Remit's approvers. An interrupt's value has it under the key "remit". */
export interface Pause {
  intent_id: string;
  summary: string;
  /** Where people approve it. */
  url: string;
  tool: string;
  call_id: string;
}

/** A tool could not give a report, as when the run has no job. It ends the run, and its cause says why. */
export class Halted extends Error {
  // ToolNode tells the model to try again after any error but an interrupt or one of this name.
  override readonly name = "GraphDrained";
}

type Answer = (args: unknown, config: ToolRunnableConfig) => Promise<string>;

/** Makes tools of the actions that the caller may propose. A call that needs approvers interrupts the graph. */
export async function remitTools(client: Client, options: RemitToolsOptions = {}): Promise<StructuredTool[]> {
  const { job: naming = threadId } = options;
  if (typeof naming !== "function") {
    checkJob(naming);
  }
  const adapt = (tool: Tool) =>
    new ActionTool(tool, async (args, config) => {
      const job = typeof naming === "function" ? naming(config) : naming;
      checkJob(job);
      const callId = config.toolCall?.id ?? randomUUID();
      const report = await client.callTool(tool, args, { job, callId, hold: true, signal: config.signal });
      if (report.held && report.intent) {
        const { id, summary, url } = report.intent;
        pauseFor({ intent_id: id, summary, url, tool: tool.name, call_id: callId });
      }
      return report.text;
    });
  const tools = await client.tools(options);
  return tools.map(adapt);
}

/**
 * Lists the calls that wait for Remit's approvers, in what invoke or getState gave, or in a chunk of a stream.
 *
 * It throws a TypeError for what it cannot read, since an empty list would say that nothing waits.
 */
export function pauses(result: object): Pause[] {
  const values = interruptsIn(result).map((each) => each.value);
  return values.flatMap((value) => (isPlainObject(value) && value.remit ? [value.remit as Pause] : []));
}

function interruptsIn(result: unknown): { value?: unknown }[] {
  if (Array.isArray(result)) {
    return interruptsInArray(result);
  }
  if (isInterrupted(result)) {
    return result[INTERRUPT];
  }
  if (!isPlainObject(result) || OTHER_CHUNKS.some((keys) => hasKeys(result, keys))) {
    throw new TypeError(`pauses cannot read this ${typeName(result)}; ${READABLE}`);
  }
  const tasks = hasKeys(result, SNAPSHOT) ? (result.tasks as StateSnapshot["tasks"]) : [];
  return tasks.flatMap((task) => task.interrupts ?? []);
}

/** Reads a chunk that has a subgraph's path or a mode in front, or the list that invoke gives for a streamMode. */
function interruptsInArray(parts: unknown[]): { value?: unknown }[] {
  const [first, ...rest] = parts;
  if (Array.isArray(first) && first.every((name) => typeof name === "string")) {
    return interruptsInArray(rest);
  }
  if (typeof first !== "string") {
    return parts.flatMap(interruptsIn);
  }
  if (["values", "updates"].includes(first)) {
    return rest.flatMap(interruptsIn);
  }
  if (["messages", "custom", "tools"].includes(first)) {
    return [];
  }
  throw new TypeError(`pauses cannot read the stream mode "${first}"; ${READABLE}`);
}

function hasKeys(value: object, keys: string[]): boolean {
  return keys.every((key) => key in value);
}

/**
 * Returns once approvers have decided either way, or the intents have ended. It is then time to resume.
 *
 * It waits outages out. After timeoutMs it throws Waiting, or Unknown if Remit then gives no answer.
 */
export async function wait(client: Client, paused: readonly Pause[], options: WaitOptions = {}): Promise<void> {
  const intentIds = paused.map((pause) => pause.intent_id);
  await decisions(connectionOf(client, options), intentIds, options.timeoutMs);
}

function threadId(config: RunnableConfig): string {
  const id: unknown = config.configurable?.thread_id;
  if (typeof id !== "string" && typeof id !== "number") {
    throw new TypeError("Remit's tools need a thread_id or a job, so that a repeat is known; nothing was sent");
  }
  return String(id);
}

/** Interrupts the graph. It returns only if the graph cannot pause, as without a checkpointer. */
function pauseFor(pause: Pause): void {
  try {
    // On resume the tool has started over, and Remit has just said that it still waits. A resume value cannot
    // change that, so each is passed over until interrupt has none left, and throws.
    for (;;) {
      interrupt({ remit: pause });
    }
  } catch (error) {
    // The intent exists, so the model must hear that it waits, and not of an error.
    if (isGraphBubbleUp(error)) {
      throw error;
    }
  }
}

class ActionTool extends DynamicStructuredTool {
  readonly #answer: Answer;

  constructor(tool: Tool, answer: Answer) {
    const { name, description, schema } = tool;
    super({ name, description, schema, func: (args, _, config) => answer(args, config ?? {}) });
    this.#answer = answer;
  }

  /** Runs a twin that checks nothing. Remit checks the arguments, and its report says what is wrong with them. */
  override async call(args: unknown, config: ToolRunnableConfig = {}): Promise<unknown> {
    let told: string | undefined;
    const twin = new DynamicStructuredTool({
      name: this.name,
      description: this.description,
      schema: {},
      func: async (given: unknown) => {
        told = await this.#answer(given, config);
        return told;
      },
    });
    Object.assign(twin, { callbacks: this.callbacks, tags: this.tags, metadata: this.metadata });
    // invoke has taken the arguments out of their call. Bare, they could pass for a call and be unwrapped again.
    const input = config.toolCall && config.toolCall.args === args ? config.toolCall : args;
    try {
      return await twin.call(input, config);
    } catch (error) {
      if (told === undefined) {
        throw isGraphBubbleUp(error) ? error : new Halted(messageOf(error), { cause: error });
      }
      // A callback can throw after the effect, and ToolNode would tell the model to try again.
      const id = config.toolCall?.id;
      return id ? new ToolMessage({ name: this.name, content: told, tool_call_id: id, status: "success" }) : told;
    }
  }
}
