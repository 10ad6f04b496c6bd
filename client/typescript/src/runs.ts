// Working in a run of a topology.

import { randomUUID } from "node:crypto";

import * as api from "./api.js";
import { ask, change, encode, FIRST_PAUSE_MS, hold } from "./calls.js";
import type { CallOptions, Connection } from "./connection.js";
import { digest } from "./digest.js";
import { NoWork } from "./errors.js";
import { pause } from "./transport.js";

// How long Remit holds one Gather, after which the client asks again.
const GATHER_WAIT_MS = 30_000;

export interface OpenRunOptions extends CallOptions {
  key: string;
  /** Edges to leave out. The run is then a trial, and gives no evidence. */
  without?: readonly api.EdgeInit[] | undefined;
}

export interface GatherOptions extends CallOptions {
  /** It is left out unless the task can have several. */
  slot?: string | undefined;
}

export interface SendItemsOptions extends CallOptions {
  /** The handle of the task's Gather. A task with no inputs needs none. */
  basis?: string | undefined;
  /** With a lease's id, the call is refused once that lease is lost. */
  lease?: string | undefined;
}

export interface SendOptions extends SendItemsOptions, Pick<api.ItemInit, "summary" | "body" | "cost"> {
  /** It is left out for a task that is done. */
  outcome?: "failed" | "abstain" | undefined;
}

export interface ReceiveOptions extends CallOptions {
  /** The cursor, which is `next` of the response before. */
  after?: number | undefined;
  /** How long to wait for something to arrive. By default it does not wait. */
  waitMs?: number | undefined;
}

/** A closed Gather. Its handle is the basis of the task's result. */
export interface Inputs extends api.GatherResponse {
  /** Gives the last input that a task sent, or throws a RangeError. */
  of(task: string): api.Message;
  /** Gives the handles of the inputs from some tasks, for the evidence of a proposal. */
  evidence(...tasks: string[]): Record<string, string>;
}

export async function gather(connection: Connection, run: string, task: string, slot?: string): Promise<Inputs> {
  for (;;) {
    const response = await ask(connection, api.GATHER, { run, task, slot, wait: GATHER_WAIT_MS });
    switch (response.state) {
      case "READY":
        return inputsOf(response);
      case "FAILED":
        throw new NoWork(`${task} cannot go on without ${response.missing.map(describeGap).join(", ")}`);
      case "UNUSED":
        throw new NoWork(`${task} was not used`);
    }
    await pause(connection, FIRST_PAUSE_MS);
  }
}

function describeGap({ task, slot, reason }: api.Gap): string {
  return slot ? `${task}/${slot} (${reason})` : `${task} (${reason})`;
}

export function inputsOf(response: api.GatherResponse): Inputs {
  const of = (task: string) => {
    const message = response.inputs.findLast((input) => input.task === task);
    if (!message) {
      throw new RangeError(`there is no input from ${task}`);
    }
    return message;
  };
  const evidence = (...tasks: string[]) => Object.fromEntries(tasks.map((task) => [task, of(task).handle]));
  return { ...response, of, evidence };
}

export async function send(
  connection: Connection,
  request: api.SendRequestInit,
  lease?: string,
): Promise<api.SendResponse> {
  let idempotencyKey = digest(encode(api.SEND, request));
  // A second failure looks just like the first, and is another event. A lease is for one try, so it tells them apart.
  if (request.items?.some((item) => item.outcome === "failed")) {
    idempotencyKey = lease ? digest([idempotencyKey, lease]) : randomUUID();
  }
  return change(connection, api.SEND, { ...request, idempotencyKey, lease });
}

export function receive(connection: Connection, run: string, options: ReceiveOptions): Promise<api.ReceiveResponse> {
  const request = { run, after: options.after, wait: options.waitMs ?? 0 };
  return hold(connection, api.RECEIVE, request, "read", (response) => response.messages.length > 0);
}
