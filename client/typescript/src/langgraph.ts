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
import { decisions, type WaitOptions } from "./following.js";
import { isPlainObject } from "./json.js";
import { checkJob } from "./tool-calls.js";
import type { Tool, ToolsOptions } from "./tools.js";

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

/** Lists the calls that wait for Remit's approvers, in what invoke or getState gave. */
export function pauses(result: object): Pause[] {
  const { tasks = [] } = result as Partial<StateSnapshot>;
  const interrupts = isInterrupted(result) ? result[INTERRUPT] : tasks.flatMap((task) => task.interrupts ?? []);
  const values = interrupts.map((each): unknown => each.value);
  return values.flatMap((value) => (isPlainObject(value) && value.remit ? [value.remit as Pause] : []));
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
    try {
      return await twin.invoke(args, config);
    } catch (error) {
      // A callback can throw after the effect, and ToolNode would tell the model to try again.
      if (told === undefined) {
        throw error;
      }
      const id = config.toolCall?.id;
      return id ? new ToolMessage({ name: this.name, content: told, tool_call_id: id, status: "success" }) : told;
    }
  }
}
