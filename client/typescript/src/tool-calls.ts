// Carrying out a model's call of a tool.
//
// A model's call has no key that lasts: after a crash it is planned again under a new id. So the key comes from
// the job and the arguments, and within one job the same request is one intent. A model that wants a second one
// must name the first, which it can do only after it has been told how the first ended.
//
// The intents for one piece of work form a chain, in which each key is made from the id of the intent before.
// Every call walks the chain from its start, and passes only intents that have ended. So whatever a model
// names, the chain never forks, and at most its last intent is under way.

import { randomUUID } from "node:crypto";

import type { Intent } from "./api.js";
import type { CallOptions, Connection } from "./connection.js";
import { digest } from "./digest.js";
import { Refused } from "./errors.js";
import * as intents from "./intents.js";
import type { JsonObject, JsonValue } from "./json.js";
import { isFinal } from "./outcomes.js";
import * as reports from "./reports.js";
import { Report } from "./reports.js";
import { type Arguments, badArguments, readArguments } from "./tool-arguments.js";
import type { Tool } from "./tools.js";

const LONGEST_CHAIN = 100;

export interface ProposeToolOptions extends CallOptions {
  /** Names the work that the agent is doing, such as "invoice/1042". It must be the same after a crash. */
  job: string;
  /** The id of the model's call, which tells only reads apart. */
  callId: string;
}

export interface CallToolOptions extends ProposeToolOptions {
  /** Only proposes a call that needs approval. It is sent when it is made again after people have agreed. */
  hold?: boolean | undefined;
}

interface ToolCall extends CallToolOptions {
  connection: Connection;
  tool: Tool;
  /** Whether to have it carried out, or only decided. */
  execute: boolean;
}

/** Refuses a job that names nothing, since all work would then share its keys. */
export function checkJob(job: unknown): asserts job is string {
  if (typeof job !== "string" || !job.trim()) {
    throw new TypeError('job must name the work, such as "invoice/1042", so that a repeat is known');
  }
}

export async function answerCall(call: ToolCall, written: unknown): Promise<Report> {
  checkJob(call.job);
  try {
    const args = readArguments(call.tool, written);
    return await (call.tool.action.readOnly ? read(call, args) : write(call, args));
  } catch (error) {
    return reports.onError(error);
  }
}

/** Makes a read. Each wants a fresh answer, so the id of the model's call is in its key. */
async function read(call: ToolCall, args: Arguments): Promise<Report> {
  const first = hashed(defaultKey(call, args.params), call.callId);
  // A read gives its reply once, and a call that was interrupted may have had it. The second key is not
  // random, so that a read which has to be approved anew is found again after the pause.
  for (const key of [first, hashed(first)]) {
    const intent = await propose(call, args, key);
    const report = await carryOn(call, intent);
    const replyGone = intent.state === "SUCCEEDED" && report.intent?.result === undefined;
    if (!(call.execute && replyGone)) {
      return report;
    }
  }
  return carryOn(call, await propose(call, args, hashed(randomUUID())));
}

/** Walks the work's chain of intents to the one that this call stands for, and carries that on. */
async function write(call: ToolCall, args: Arguments): Promise<Report> {
  const again = call.tool.againArgument;
  const own = await ownKey(call.tool, args.params);
  const repeatable = !own;
  let named = args.again ? await namedIntent(call, args.again) : undefined;
  if (named && !isFinal(named)) {
    return reports.onNotEnded(named, again);
  }
  const first = own || defaultKey(call, args.params);
  let key = first;
  for (let length = 0; length < LONGEST_CHAIN; length++) {
    // Proposing before executing also shows whether the effect is older than this call.
    const { intent, taken } = await intentUnder(call, args, key);
    key = hashed(first, intent.id);
    if (named && isPassed(call, intent, named, repeatable)) {
      named = intent.id === named.id ? undefined : named;
    } else if (endedWithoutEffect(intent) && (await intents.find(call.connection, key))) {
      // It was tried again before a crash, so its failure is not how the work stands.
      continue;
    } else if (taken) {
      return reports.onKeyTaken(taken, intent, again);
    } else if (intent.state === "SUCCEEDED") {
      return reports.onDoneBefore(intent, again, repeatable);
    } else {
      return carryOn(call, intent);
    }
  }
  throw badArguments(`the same work has been asked for ${LONGEST_CHAIN} times, which is the most`);
}

/** Reports whether a model that names one intent asks for what comes after this one. */
function isPassed(call: ToolCall, intent: Intent, named: Intent, repeatable: boolean): boolean {
  const succeeded = intent.state === "SUCCEEDED";
  if (!isFinal(intent) || (succeeded && !repeatable)) {
    return false;
  }
  if (intent.id === named.id) {
    return true;
  }
  if (succeeded && !askTheSame(call, intent, named)) {
    return false;
  }
  return isEarlier(intent.proposedAt, named.proposedAt);
}

function endedWithoutEffect(intent: Intent): boolean {
  return isFinal(intent) && intent.state !== "SUCCEEDED";
}

function askTheSame(call: ToolCall, one: Intent, other: Intent): boolean {
  return one.action === other.action && defaultKey(call, one.params) === defaultKey(call, other.params);
}

function isEarlier(one: string | undefined, other: string | undefined): boolean {
  // Without its Z, a time sorts as text however long its fraction is. A Date would drop the microseconds.
  return one !== undefined && other !== undefined && one.slice(0, -1) < other.slice(0, -1);
}

async function namedIntent({ connection, tool }: ToolCall, intentId: string): Promise<Intent> {
  try {
    return await intents.get(connection, intentId);
  } catch (error) {
    if (error instanceof Refused && ["INTENT_NOT_FOUND", "INVALID_REQUEST"].includes(error.reason)) {
      throw badArguments(`${tool.againArgument} must be the intent_id of an earlier result; leave it out`);
    }
    throw error;
  }
}

/** Gives the intent of a key, and the refusal too if that intent asked for something else. */
async function intentUnder(call: ToolCall, args: Arguments, key: string): Promise<{ intent: Intent; taken?: Refused }> {
  try {
    return { intent: await propose(call, args, key) };
  } catch (error) {
    if (error instanceof Refused && error.reason === "IDEMPOTENCY_KEY_REUSED") {
      const holder = await intents.find(call.connection, key);
      if (holder) {
        return { intent: holder, taken: error };
      }
    }
    throw error;
  }
}

function propose({ connection, tool }: ToolCall, { params, note }: Arguments, key: string): Promise<Intent> {
  return intents.propose(connection, { action: tool.action.name, params, key, purpose: tool.purpose, note });
}

/** Executes an intent if that is due, and reports it. */
async function carryOn(call: ToolCall, intent: Intent): Promise<Report> {
  const held = call.hold && intent.state === "AWAITING_APPROVAL";
  if (!call.execute || held || endedWithoutEffect(intent)) {
    return reportOn(call, intent);
  }
  try {
    return await reportOn(call, await intents.execute(call.connection, { intentId: intent.id }, call.tool.waitMs));
  } catch (error) {
    return reports.onError(error, intent);
  }
}

async function reportOn({ connection, tool }: ToolCall, intent: Intent): Promise<Report> {
  const next = tool.action.readOnly ? reports.adviceOnRead(intent) : reports.adviceOn(intent, tool.againArgument);
  // Once execution has been asked for, or if it is another's to ask, approval alone sends the call.
  const held = intent.state === "AWAITING_APPROVAL" && tool.executable && !intent.executor && !intent.attempts;
  // The caller may not see another's intent.
  const holder = intent.duplicateOf
    ? await intents.get(connection, intent.duplicateOf).catch(() => undefined)
    : undefined;
  return new Report(next, { intent, holder, held });
}

async function ownKey(tool: Tool, params: JsonObject): Promise<string | undefined> {
  try {
    return await tool.key?.(tool.action.name, structuredClone(params));
  } catch (error) {
    // The function sees the params before Remit has held them to their schema.
    throw badArguments(`these arguments do not say which work is meant: ${String(error)}`);
  }
}

function defaultKey({ job, tool }: ToolCall, params: JsonObject): string {
  return hashed(job, tool.action.name, tool.purpose, params);
}

function hashed(...parts: JsonValue[]): string {
  return `tool/${digest(parts)}`;
}
