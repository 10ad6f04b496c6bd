// Asking for many effects as one job.

import * as api from "./api.js";
import { ask, hold } from "./calls.js";
import { readMessage } from "./codec.js";
import type { CallOptions, Connection } from "./connection.js";
import { messageOf, Unknown } from "./errors.js";
import { DEFAULT_WAIT_MS, type HoldOptions, type NoteOptions, type Proposal, proposalMessage } from "./intents.js";
import { isFinal } from "./outcomes.js";
import { pause } from "./transport.js";

const LARGEST_PAGE = 1000;
// How often a wait reads a batch that is open.
const LOOK_EVERY_MS = 1000;

export interface PreviewBatchOptions extends CallOptions {
  key?: string | undefined;
  /** Starts each member only after the one before has succeeded. */
  sequence?: boolean | undefined;
  /** Undoes the members of a sequence if one fails. */
  undo?: boolean | undefined;
}

export interface ProposeBatchOptions extends PreviewBatchOptions, NoteOptions {
  /** The same key always gives the same batch. */
  key: string;
}

export interface ExecuteBatchOptions extends ProposeBatchOptions, HoldOptions {}

export interface ApproveBatchOptions extends NoteOptions {
  /** The ids of the members to say no to. */
  reject?: readonly string[] | undefined;
}

export interface GetBatchOptions extends CallOptions {
  /** Gives only the members in these states. */
  states?: readonly api.State[] | undefined;
}

/** Gives the fields that the requests to preview, propose and execute a batch share. */
export function batchMessage(members: Iterable<Proposal>, options: PreviewBatchOptions): api.PreviewBatchRequestInit {
  return {
    idempotencyKey: options.key,
    proposals: Array.from(members, proposalMessage),
    order: options.sequence ? "SEQUENCE" : undefined,
    onFailure: options.undo ? "UNDO" : undefined,
  };
}

/** Gives a response's batch, or an empty one, whose outcome is Unknown. */
export function batchIn(response: { batch?: api.Batch }): api.Batch {
  return response.batch ?? readMessage("Batch", {});
}

/** Executes a batch, and returns it in whatever state it then is. */
export async function execute(
  connection: Connection,
  request: api.ExecuteBatchRequestInit,
  wait = DEFAULT_WAIT_MS,
): Promise<api.Batch> {
  const isOver = (response: api.ExecuteBatchResponse) => isFinal(batchIn(response));
  return batchIn(await hold(connection, api.EXECUTE_BATCH, { ...request, wait }, "repeatable", isOver));
}

export async function get(connection: Connection, batchId: string, states?: readonly api.State[]): Promise<api.Batch> {
  const request = { batchId, states, pageSize: LARGEST_PAGE };
  const first = batchIn(await ask(connection, api.GET_BATCH, request));
  const members = [...first.members];
  let page = first;
  while (page.nextPageToken) {
    page = batchIn(await ask(connection, api.GET_BATCH, { ...request, pageToken: page.nextPageToken }));
    members.push(...page.members);
  }
  return { ...first, members, nextPageToken: "" };
}

/** Gives a batch once it is final, or as it stands when the time is up. */
export async function lastState(connection: Connection, batchId: string, timeoutMs?: number): Promise<api.Batch> {
  const deadline = performance.now() + (timeoutMs ?? Infinity);
  const patient = timeoutMs === undefined ? connection : { ...connection, deadline };
  let batch: api.Batch | undefined;
  for (;;) {
    const nextLook = Math.min(performance.now() + LOOK_EVERY_MS, deadline);
    try {
      batch = batchIn(await ask(patient, api.GET_BATCH, { batchId, wait: timeUntil(nextLook) }));
    } catch (cause) {
      throw new Unknown(`outcome unknown: cannot follow batch ${batchId}: ${messageOf(cause)}`, { batch, cause });
    }
    if (isFinal(batch) || performance.now() >= deadline) {
      return batch;
    }
    // Remit answers at once for a batch that waits for a person.
    await pause(connection, timeUntil(nextLook));
  }
}

function timeUntil(moment: number): number {
  return Math.max(0, moment - performance.now());
}
