// The worker loop.

import { FIRST_PAUSE_MS } from "./calls.js";
import type { Connection } from "./connection.js";
import { Outcome, Refused, RemitError } from "./errors.js";
import { type Claim, claim, type LeaseOptions, Task } from "./tasks.js";
import { pause } from "./transport.js";

// How long Remit holds one claim, after which the loop asks again.
const CLAIM_WAIT_MS = 30_000;
const OUTAGE_PAUSE_MS = 2000;
// A release gets one short try, since a task that is not released only waits until its lease lapses.
const RELEASING = { signal: undefined, retryForMs: 0, timeoutMs: 2000 };

/** Does a task. An object that it returns is sent as the result, unless one of the task's own methods gave it. */
export type Handler = (task: Task) => unknown;

export interface WorkOptions extends Omit<LeaseOptions, "signal"> {
  /** Ends the loop, and aborts the signal of the task in hand. */
  stop?: AbortSignal | undefined;
}

/** Works until the connection's signal aborts. */
export async function work(
  connection: Connection,
  topology: string,
  handler: Handler,
  options: WorkOptions,
): Promise<void> {
  const stopped = () => connection.signal?.aborted ?? false;
  while (!stopped()) {
    try {
      const claimed = await claim(connection, topology, { ...options, waitMs: CLAIM_WAIT_MS });
      if (!claimed) {
        await pause(connection, FIRST_PAUSE_MS);
      } else if (stopped()) {
        await giveBack(connection, claimed);
      } else {
        await doTask(connection, claimed, handler);
      }
    } catch (error) {
      if (!mayPass(error) && !(stopped() && error instanceof RemitError)) {
        throw error;
      }
      await pause(connection, OUTAGE_PAUSE_MS);
    }
  }
}

async function doTask(connection: Connection, claimed: Claim, handler: Handler): Promise<void> {
  const interruption = new AbortController();
  const task = new Task({ ...connection, signal: interruption.signal }, claimed);
  try {
    const returned = await withLease(connection, claimed, interruption, () => handler(task));
    await sendReturned(connection, claimed, returned);
  } catch (error) {
    // Remit records an effect's outcome by itself.
    if (task.effect && error instanceof Outcome && error.intent?.action === task.effect.action) {
      return;
    }
    await giveBack(connection, claimed);
    if (task.signal.aborted || isRefusal(error, "LEASE_LOST")) {
      return;
    }
    throw error;
  }
  if (task.signal.aborted && !claimed.handedIn) {
    await giveBack(connection, claimed);
  }
}

/** Keeps a lease while work goes on, even after a stop, and aborts the interruption when that work should end. */
async function withLease(
  connection: Connection,
  claimed: Claim,
  interruption: AbortController,
  work: () => unknown,
): Promise<unknown> {
  const done = new AbortController();
  const stop = () => interruption.abort(connection.signal?.reason);
  connection.signal?.addEventListener("abort", stop);
  const keeping = keepLease({ ...connection, signal: done.signal }, claimed, interruption);
  try {
    return await work();
  } finally {
    connection.signal?.removeEventListener("abort", stop);
    done.abort();
    await keeping;
  }
}

/** While Remit is away the work goes on, since a lease that has lapsed is lost only when another claim takes its task. */
async function keepLease(connection: Connection, claimed: Claim, interruption: AbortController): Promise<void> {
  const task = new Task(connection, claimed);
  for (;;) {
    await pause(connection, claimed.leaseMs / 3);
    if (task.signal.aborted) {
      return;
    }
    try {
      if (!claimed.handedIn) {
        await task.extend();
      }
    } catch (error) {
      if (error instanceof Refused && !error.mayPass && !claimed.handedIn) {
        interruption.abort(error);
        return;
      }
    }
  }
}

async function sendReturned(connection: Connection, claimed: Claim, returned: unknown): Promise<void> {
  if (returned === undefined || returned === claimed.answer) {
    return;
  }
  if (typeof returned !== "object" || returned === null) {
    throw new TypeError("the handler returned something other than an object; return the result, or nothing");
  }
  if (claimed.handedIn) {
    // Remit would answer that the lease is lost, and the result would vanish without a word.
    throw new TypeError("the handler returned a result after it had sent or executed; do only one of the two");
  }
  // Work that is finished is sent even after a stop.
  await new Task({ ...connection, signal: undefined }, claimed).send(returned);
}

async function giveBack(connection: Connection, claimed: Claim): Promise<void> {
  await new Task({ ...connection, ...RELEASING }, claimed).release().catch(() => undefined);
}

function mayPass(error: unknown): boolean {
  return error instanceof RemitError && (error.mayPass || isRefusal(error, "FROZEN"));
}

function isRefusal(error: unknown, reason: string): boolean {
  return error instanceof Refused && error.reason === reason;
}
