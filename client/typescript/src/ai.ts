// Remit's actions as tools for the Vercel AI SDK.
//
//     const remit = await remitTools(client, { job: "invoice/1042", purpose: "invoices" });
//     const result = await generateText({ model, prompt, ...remit });

import { jsonSchema, type Tool as SdkTool, type ToolApprovalStatus } from "ai";

import type { Client } from "./client.js";
import type { Report } from "./reports.js";
import { checkJob } from "./tool-calls.js";
import type { Tool, ToolsOptions } from "./tools.js";

export interface RemitToolsOptions extends ToolsOptions {
  /** Names the work that the agent is doing, such as "invoice/1042". It must be the same after a crash. */
  job: string;
}

type Approval = (input: unknown, options: { toolCallId: string }) => Promise<ToolApprovalStatus>;

/** Two settings of generateText, streamText or ToolLoopAgent. Give both. */
export interface RemitTools {
  tools: Record<string, SdkTool<unknown, string>>;
  /** Asks the app about each call that needs Remit's approvers. Such a call is sent only if both agree. */
  toolApproval: Record<string, Approval>;
}

/** Makes tools, for one job, of the actions that the caller may propose. */
export async function remitTools(client: Client, options: RemitToolsOptions): Promise<RemitTools> {
  checkJob(options.job);
  const settings: RemitTools = { tools: {}, toolApproval: {} };
  for (const tool of await client.tools(options)) {
    const { sdkTool, approval } = adapt(client, tool, options.job);
    settings.tools[tool.name] = sdkTool;
    settings.toolApproval[tool.name] = approval;
  }
  return settings;
}

function adapt(client: Client, tool: Tool, job: string): { sdkTool: SdkTool<unknown, string>; approval: Approval } {
  // The calls that the app was not asked about, each with its report if Remit did not decide it. They stay
  // after they have run, since a model can make the very same call twice in one step.
  const unasked = new Map<string, Report | undefined>();

  const approval: Approval = async (input, { toolCallId }) => {
    const call = callName(toolCallId, input);
    const report = await client.proposeTool(tool, input, { job, callId: toolCallId });
    if (report.intent && tool.executable && needsConsent(report)) {
      unasked.delete(call);
      return { type: "user-approval", reason: `${report.intent.summary}\n${report.intent.url}` };
    }
    unasked.set(call, report.error ? report : undefined);
    return "not-applicable";
  };

  const sdkTool: SdkTool<unknown, string> = {
    description: tool.description,
    // With no validator here, Remit checks the arguments, and its report says what is wrong with them.
    inputSchema: jsonSchema(tool.schema),
    // Strict mode has no optional arguments.
    strict: false,
    async execute(input, { toolCallId, abortSignal }) {
      const call = callName(toolCallId, input);
      const undecided = unasked.get(call);
      // Remit did not decide it, so it may be one that the app must be asked about, or has denied.
      if (undecided) {
        return undecided.text;
      }
      const hold = unasked.has(call);
      const report = await client.callTool(tool, input, { job, callId: toolCallId, hold, signal: abortSignal });
      return report.text;
    },
  };
  return { sdkTool, approval };
}

/** Tells calls apart. Some providers give several the same id. */
function callName(toolCallId: string, input: unknown): string {
  return JSON.stringify([toolCallId, input]);
}

/** Reports whether a call needs approvers, and the app's denial could still stop it. */
function needsConsent({ held, intent }: Report): boolean {
  // The app may have denied the same call while approvers were still deciding.
  const approvedSince = intent?.state === "APPROVED" && intent.requirements.length > 0 && !intent.executor;
  return held || approvedSince;
}
