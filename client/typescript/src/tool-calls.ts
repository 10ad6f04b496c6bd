// Carrying out a model's call of a tool.
//
// A model's call has no key that lasts: after a crash it is planned again under a new id. So the key comes from
// the job and the arguments, and within one job the same request is one intent. A model that wants a second one
// must name the first, which it can do only after it has been told how the first ended.

import { randomUUID } from "node:crypto";

import type { Intent } from "./api.js";
import type { CallOptions, Connection } from "./connection.js";
import { digest } from "./digest.js";
import { Refused, RemitError } from "./errors.js";
import * as intents from "./intents.js";
import type { JsonObject, JsonValue } from "./json.js";
import { isFinal } from "./outcomes.js";
import { Report, reportDoneBefore, reportError, reportOn } from "./reports.js";
import { badArguments, readArguments } from "./tool-arguments.js";
import type { Tool } from "./tools.js";

export interface ToolCallOptions extends CallOptions {
  /** Names the work that the agent is doing, such as "invoice/1042". It must be the same after a crash. */
  job: string;
  /** The id of the model's call, which tells only reads apart. */
  callId: string;
}

interface ToolCall extends ToolCallOptions {
  connection: Connection;
  tool: Tool;
  /** Whether to have it carried out, or only decided. */
  execute: boolean;
}

export function checkJob(job: unknown): asserts job is string {
  if (typeof job !== "string" || !job.trim()) {
    throw new TypeError('job must name the work, such as "invoice/1042", so that a repeat of it is known');
  }
}

export async function answerCall(call: ToolCall, given: unknown): Promise<Report> {
  checkJob(call.job);
  let report: Report;
  try {
    report = await submit(call, given);
  } catch (error) {
    // Only the caller's key function throws anything else, and it runs before anything is proposed.
    if (!(error instanceof RemitError)) {
      throw error;
    }
    return reportError(error, call.tool.againArgument);
  }
  if (!report.intent?.duplicateOf) {
    return report;
  }
  // The caller may not see another's intent.
  const holder = await intents.get(call.connection, report.intent.duplicateOf).catch(() => undefined);
  return new Report(report.next, { intent: report.intent, duplicateOfState: holder?.state });
}

async function submit(call: ToolCall, given: unknown): Promise<Report> {
  const { connection, tool } = call;
  const { params, note, earlierId } = readArguments(tool, given);
  const repeatable = !namedKey(tool, params);
  let key = keyOf(call, params);
  if (earlierId && !tool.action.readOnly) {
    const earlier = await getEarlier(call, earlierId);
    if (earlier.action === tool.action.name && !earlier.erased && keyOf(call, earlier.params) === key) {
      if (!isFinal(earlier)) {
        return carryOn(call, earlier);
      }
      if (earlier.state === "SUCCEEDED" && !repeatable) {
        return reportDoneBefore(earlier, tool.againArgument, false);
      }
      key = hashed(key, earlier.id);
    }
  }
  const proposal = { action: tool.action.name, params, key, purpose: tool.purpose, note };
  // Proposing first shows whether the effect is older than this call.
  const intent = await intents.propose(connection, proposal);
  if (intent.state === "SUCCEEDED" && !tool.action.readOnly) {
    return reportDoneBefore(intent, tool.againArgument, repeatable);
  }
  const report = await carryOn(call, intent);
  if (call.execute && intent.state === "SUCCEEDED" && report.intent?.result === undefined) {
    // A read gives its reply once, and a call that was interrupted has had it.
    return carryOn(call, await intents.propose(connection, { ...proposal, key: randomUUID() }));
  }
  return report;
}

async function carryOn({ connection, tool, execute }: ToolCall, intent: Intent): Promise<Report> {
  if (!execute || (isFinal(intent) && intent.state !== "SUCCEEDED")) {
    return reportOn(intent, tool.againArgument);
  }
  try {
    return reportOn(await intents.execute(connection, { intentId: intent.id }, tool.waitMs), tool.againArgument);
  } catch (error) {
    return reportError(error, tool.againArgument, intent);
  }
}

async function getEarlier({ connection, tool }: ToolCall, intentId: string): Promise<Intent> {
  try {
    return await intents.get(connection, intentId);
  } catch (error) {
    if (error instanceof Refused && ["INTENT_NOT_FOUND", "INVALID_REQUEST"].includes(error.reason)) {
      throw badArguments(`${tool.againArgument} must be the intent_id of an earlier result; leave it out`);
    }
    throw error;
  }
}

function keyOf({ tool, job, callId }: ToolCall, params: JsonObject): string {
  const work = [job, tool.action.name, tool.purpose, params];
  // Each read wants a fresh answer.
  if (tool.action.readOnly) {
    return hashed(...work, callId);
  }
  return namedKey(tool, params) || hashed(...work);
}

function namedKey(tool: Tool, params: JsonObject): string | undefined {
  return tool.key?.(tool.action.name, structuredClone(params));
}

function hashed(...parts: JsonValue[]): string {
  return `tool/${digest(parts)}`;
}
