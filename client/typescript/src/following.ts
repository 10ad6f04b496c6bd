// Following intents until they are final, through restarts of the server.

import { isDeepStrictEqual } from "node:util";

import { type Intent, WATCH_INTENTS } from "./api.js";
import { FIRST_PAUSE_MS, messages } from "./calls.js";
import type { CallOptions, Connection } from "./connection.js";
import { messageOf, Unknown, Waiting } from "./errors.js";
import { Failure } from "./failure.js";
import { get, intentIn } from "./intents.js";
import { isFinal } from "./outcomes.js";
import { pause } from "./transport.js";

// How often a wait with a timeout reads its intent.
const LOOK_EVERY_MS = 250;
// People take longer than targets.
const LOOK_FOR_DECISION_EVERY_MS = 1000;

export interface WaitOptions extends CallOptions {
  /** After this long it throws Waiting or Unknown, as things then stand. By default it waits without end. */
  timeoutMs?: number | undefined;
}

/** Gives an intent once it is final, or as it stands when the time is up. */
export async function lastState(connection: Connection, intentId: string, timeoutMs?: number): Promise<Intent> {
  if (timeoutMs !== undefined) {
    return poll(connection, intentId, performance.now() + timeoutMs, LOOK_EVERY_MS, isFinal);
  }
  let intent = intentIn({});
  for await (const changed of watch(connection, [intentId])) {
    intent = changed;
  }
  return intent;
}

/** Returns once none of the intents awaits approval. It waits outages out, even with no timeout. */
export async function decisions(connection: Connection, intentIds: string[], timeoutMs = Infinity): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  const isDecided = (intent: Intent) => intent.state !== "AWAITING_APPROVAL";
  for (const intentId of intentIds) {
    const intent = await poll(connection, intentId, deadline, LOOK_FOR_DECISION_EVERY_MS, isDecided);
    if (!isDecided(intent)) {
      throw new Waiting(`intent ${intentId} still awaits approval`, { intent });
    }
  }
}

// A stream that was cut at the deadline could lose a read's reply, which Remit gives only once.
async function poll(
  connection: Connection,
  intentId: string,
  deadline: number,
  everyMs: number,
  isOver: (intent: Intent) => boolean,
): Promise<Intent> {
  let intent: Intent | undefined;
  for (;;) {
    try {
      intent = await get({ ...connection, deadline }, intentId);
    } catch (error) {
      throw lost(intentId, intent, error);
    }
    const left = deadline - performance.now();
    if (isOver(intent) || !(left > 0)) {
      return intent;
    }
    await pause(connection, Math.min(everyMs, left));
  }
}

/** Gives each change once, though a stream that is opened again repeats what has been seen. */
export async function* watch(connection: Connection, intentIds: readonly string[]): AsyncGenerator<Intent, void> {
  // The intents that are not yet final, each as last seen.
  const open = new Map<string, Intent | undefined>(intentIds.map((id) => [id, undefined]));
  try {
    for await (const intent of states(connection, open)) {
      if (!open.has(intent.id)) {
        throw new Error("the stream gave another intent");
      }
      const changed = !isDeepStrictEqual(intent, open.get(intent.id));
      open.set(intent.id, intent);
      if (isFinal(intent)) {
        open.delete(intent.id);
      }
      if (changed) {
        yield intent;
      }
      if (open.size === 0) {
        return;
      }
    }
  } catch (error) {
    const [first = ""] = open.keys();
    throw lost(first, open.get(first), error);
  }
}

/** Streams the intents that are open, again and again. */
async function* states(connection: Connection, open: ReadonlyMap<string, unknown>): AsyncGenerator<Intent, void> {
  while (open.size > 0) {
    let heard = false;
    try {
      for await (const message of messages(connection, WATCH_INTENTS, { intentIds: [...open.keys()] }, "read")) {
        heard = true;
        yield intentIn(message);
      }
    } catch (error) {
      // After a break, opening it again shows whether the cause lasts.
      if (!(error instanceof Failure)) {
        throw error;
      }
    }
    if (!heard) {
      throw new Error("the stream ended before its first message");
    }
    await pause(connection, FIRST_PAUSE_MS);
  }
}

function lost(intentId: string, intent: Intent | undefined, cause: unknown): Unknown {
  return new Unknown(`outcome unknown: cannot follow intent ${intentId}: ${messageOf(cause)}`, { intent, cause });
}
