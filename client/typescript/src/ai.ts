// Remit's actions as tools for the Vercel AI SDK.
//
//     const remit = await remitTools(client, { job: "invoice/1042", purpose: "invoices" });
//     const result = await generateText({ model, prompt, ...remit });

import { jsonSchema, type Tool as SdkTool, type ToolApprovalStatus } from "ai";

import type { Intent } from "./api.js";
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
  // The calls that Remit did not decide. They may need the app's approval, so they must go no further.
  const undecided = new Map<string, Report>();

  const approval: Approval = async (input, { toolCallId }) => {
    undecided.delete(toolCallId);
    // Someone else has it carried out, so a denial by the app could not stop it.
    if (!tool.executes) {
      return "not-applicable";
    }
    const report = await client.proposeTool(tool, input, { job, callId: toolCallId });
    if (report.error) {
      undecided.set(toolCallId, report);
    }
    if (!report.intent || !needsConsent(report.intent)) {
      return "not-applicable";
    }
    return { type: "user-approval", reason: `${report.intent.summary}\n${report.intent.url}` };
  };

  const sdkTool: SdkTool<unknown, string> = {
    description: tool.description,
    // With no validator here, Remit checks the arguments, and its report says what is wrong with them.
    inputSchema: jsonSchema(tool.schema),
    // Strict mode has no optional arguments.
    strict: false,
    async execute(input, { toolCallId, abortSignal }) {
      let report = undecided.get(toolCallId);
      undecided.delete(toolCallId);
      report ??= await client.callTool(tool, input, { job, callId: toolCallId, signal: abortSignal });
      return report.text;
    },
  };
  return { sdkTool, approval };
}

function needsConsent(intent: Intent): boolean {
  // It has been let through before, and Remit will send it whatever the app says now.
  if (intent.executor) {
    return false;
  }
  // The app may have denied the same call while approvers were still deciding.
  return intent.state === "AWAITING_APPROVAL" || (intent.state === "APPROVED" && intent.requirements.length > 0);
}
