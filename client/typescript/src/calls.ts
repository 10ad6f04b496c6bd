// When a request is repeated, and what may be said once the tries are over.

import { isDeepStrictEqual } from "node:util";

import { type Batch, CLAIM_TASK, type Intent, REVOKE_GRANT } from "./api.js";
import { readMessage, writeMessage } from "./codec.js";
import type { Connection } from "./connection.js";
import { Refused, type RemitError, Unknown, Unreachable } from "./errors.js";
import { Failure } from "./failure.js";
import { type JsonObject, NotExact } from "./json.js";
import { answer, answers } from "./replies.js";
import { pause, type Post } from "./transport.js";
import type { Method, Route, Stream } from "./wire.js";

export const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
const HEARTBEAT_SECONDS = 15;
// Node's fetch gives up on a reply after 300 seconds, and has no option against it.
const LONGEST_HOLD_MS = 240_000;

/** A read causes no effect. A repeatable call may, and is safe to send twice. */
type Kind = "read" | "repeatable" | "unrepeatable";

/** Makes a call that causes no effect. */
export function ask<Request extends object, Response>(
  connection: Connection,
  method: Method<Request, Response>,
  request: NoInfer<Request>,
): Promise<Response> {
  return unary(connection, method, request, "read");
}

/** Makes a call that may lead to an effect, and is safe to repeat. */
export function change<Request extends object, Response>(
  connection: Connection,
  method: Method<Request, Response>,
  request: NoInfer<Request>,
): Promise<Response> {
  return unary(connection, method, request, "repeatable");
}

/** Makes a call that Remit holds for its wait. A wait that is too long for fetch is made in several parts. */
export async function hold<Request extends object, Response>(
  connection: Connection,
  method: Method<Request, Response>,
  request: NoInfer<Request> & { wait: number },
  kind: "read" | "repeatable",
  isOver: (response: Response) => boolean,
): Promise<Response> {
  let left = request.wait;
  let arrived = false;
  for (;;) {
    const began = performance.now();
    const response = await unary(
      connection,
      method,
      { ...request, wait: Math.min(left, LONGEST_HOLD_MS) },
      kind,
      arrived,
    );
    const held = performance.now() - began;
    // An early answer means that there is nothing to wait for. The margin is for clocks that run at other rates.
    const early = held < LONGEST_HOLD_MS - 1000;
    left -= Math.max(held, LONGEST_HOLD_MS);
    if (early || left <= 0 || isOver(response)) {
      return response;
    }
    arrived = true;
  }
}

/** Calls any method. It is repeated only while no try can have been acted on. */
export async function call<Request extends object, Response>(
  connection: Connection,
  method: Method<Request, Response>,
  request: NoInfer<Request>,
): Promise<Response> {
  const post = unaryPost(connection, method, request);
  return retry(connection, () => answer<Response>(connection, post, method.response), "unrepeatable");
}

/** Reads any stream to its end. One that breaks throws Unknown, and is not opened again. */
export async function* stream<Request extends object, Response>(
  connection: Connection,
  method: Stream<Request, Response>,
  request: NoInfer<Request>,
): AsyncGenerator<Response, void> {
  try {
    yield* messages(connection, method, request, "unrepeatable");
  } catch (error) {
    if (error instanceof Failure) {
      throw new Unknown(`the stream broke off: ${error.message}`, { cause: error.refusal ?? error.cause });
    }
    throw error;
  }
}

/** Reads a stream, with retries until its first message. If it breaks after that, it throws Failure. */
export async function* messages<Request extends object, Response>(
  connection: Connection,
  method: Stream<Request, Response>,
  request: NoInfer<Request>,
  kind: Kind,
): AsyncGenerator<Response, void> {
  const post: Post = {
    path: method.path,
    body: JSON.stringify(encode(method, request)),
    patienceMs: HEARTBEAT_SECONDS * 1000 + connection.timeoutMs,
    // Heartbeats show a dead connection, and keep proxies from closing a live one.
    headers: { "Remit-Heartbeat": String(HEARTBEAT_SECONDS) },
  };
  const open = async () => {
    const rest = answers<Response>(connection, post, method.response);
    return { first: await rest.next(), rest };
  };
  const { first, rest } = await retry(connection, open, kind);
  try {
    if (!first.done) {
      yield first.value;
      yield* rest;
    }
  } finally {
    await rest.return();
  }
}

/** Writes a request, or throws Refused if it would change on the way. */
export function encode<Request extends object>(method: Route<Request, unknown>, request: Request): JsonObject {
  try {
    return writeMessage(method.request, request);
  } catch (error) {
    if (error instanceof NotExact) {
      const reason = error.field.split(".").includes("params") ? "INVALID_PARAMS" : "INVALID_REQUEST";
      throw new Refused(error.message, { reason, field: error.field });
    }
    throw error;
  }
}

async function unary<Request extends object, Response>(
  connection: Connection,
  method: Method<Request, Response>,
  request: Request,
  kind: Kind,
  inDoubt = false,
): Promise<Response> {
  const post = unaryPost(connection, method, request);
  const attempt = async () => {
    const response = await answer<Response>(connection, post, method.response);
    // Any JSON object reads as an empty message, and few requests are answered with one.
    if (!mayGetNothing(method.path, request) && isDeepStrictEqual(response, readMessage(method.response, {}))) {
      throw new Failure("the reply is not one of Remit's; is the URL that of its HTTP port?");
    }
    if (isAboutAnother(request, response as Described)) {
      throw new Failure("the reply is about another intent or batch than the request; is a proxy mixing them up?");
    }
    return response;
  };
  return retry(connection, attempt, kind, inDoubt);
}

function mayGetNothing(path: string, { release }: { release?: boolean }): boolean {
  return path === REVOKE_GRANT.path || path === CLAIM_TASK.path || release === true;
}

interface Named {
  intentId?: string;
  batchId?: string;
  proposal?: { action?: string };
  proposals?: readonly unknown[];
}

interface Described {
  intent?: Intent;
  batch?: Batch;
}

/** Compares what a request names with what its reply describes. A reply does not repeat the key. */
function isAboutAnother({ intentId, batchId, proposal, proposals }: Named, { intent, batch }: Described): boolean {
  if (intent) {
    return proposal ? intent.action !== proposal.action : Boolean(intentId) && intent.id !== intentId;
  }
  if (batch) {
    return proposals ? batch.size !== proposals.length : Boolean(batchId) && batch.id !== batchId;
  }
  return false;
}

function unaryPost<Request extends object>(
  connection: Connection,
  method: Route<Request, unknown>,
  request: Request,
): Post {
  const heldMs = "wait" in request && typeof request.wait === "number" ? Math.max(request.wait, 0) : 0;
  const body = JSON.stringify(encode(method, request));
  return { path: method.path, body, patienceMs: heldMs + connection.timeoutMs };
}

/** Tries until the request is answered, refused, or out of time. */
async function retry<T>(connection: Connection, attempt: () => Promise<T>, kind: Kind, inDoubt = false): Promise<T> {
  let giveUp = connection.deadline;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      const failure = Failure.from(error);
      // Once one try is in doubt, no later refusal can show that nothing happened.
      inDoubt ||= failure.inDoubt;
      const now = performance.now();
      giveUp ??= now + connection.retryForMs;
      const unsafe = inDoubt && kind === "unrepeatable";
      if (unsafe || !failure.passing || !(now + failure.retryAfterMs < giveUp)) {
        const last = verdict(failure, kind, inDoubt);
        last.mayPass = failure.passing || failure.internal;
        throw last;
      }
      const waitMs = failure.retryAfterMs + (pauseMs * (1 + Math.random())) / 2;
      await pause(connection, Math.min(waitMs, giveUp - now));
    }
  }
}

function verdict(last: Failure, kind: Kind, inDoubt: boolean): RemitError {
  const { message, cause } = last;
  if (inDoubt && kind !== "read") {
    const advice = kind === "repeatable" ? ", so repeat it unchanged" : "";
    return new Unknown(`outcome unknown: the request may have reached Remit${advice}: ${message}`, { cause });
  }
  return last.refusal ?? new Unreachable(`no answer from Remit: ${message}`, { cause });
}
