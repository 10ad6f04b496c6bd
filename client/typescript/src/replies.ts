// One try of a request, and what its reply proves.

import { Buffer } from "node:buffer";

import { asArray, asObject, readDuration, readMessage } from "./codec.js";
import type { Connection } from "./connection.js";
import { messageOf, Refused } from "./errors.js";
import { Failure } from "./failure.js";
import { Exchange, type Post } from "./transport.js";

// Room for a full page of large intents.
const LARGEST_MESSAGE = 256 << 20;
const NEWLINE = 0x0a;
// The gRPC codes with which Remit says that it stored nothing.
const REFUSALS = new Set([3, 5, 6, 7, 8, 9, 16]);
// RESOURCE_EXHAUSTED and UNAVAILABLE, and the statuses with which a proxy says the same.
const PASSING_CODES = new Set([8, 14]);
const PASSING_STATUSES = new Set([429, 502, 503, 504]);
const INTERNAL = 13;

/** Makes one try of a method that answers once. */
export async function answer<Response>(connection: Connection, post: Post, response: string): Promise<Response> {
  const exchange = new Exchange(connection, post);
  try {
    await open(exchange);
    const body = await wholeBody(exchange);
    return understand(() => readMessage<Response>(response, JSON.parse(body)));
  } finally {
    exchange.close();
  }
}

/** Makes one try of a stream, which has one JSON object on each line. It returns only if the stream ended well. */
export async function* answers<Response>(
  connection: Connection,
  post: Post,
  response: string,
): AsyncGenerator<Response, void> {
  const exchange = new Exchange(connection, post);
  try {
    await open(exchange);
    for await (const line of lines(exchange)) {
      const frame = understand(() => asObject(JSON.parse(line)));
      if ("result" in frame) {
        yield understand(() => readMessage<Response>(response, frame.result));
      } else if ("end" in frame) {
        return;
      } else if (!("heartbeat" in frame)) {
        throw failureIn(line, 200);
      }
    }
    // Behind a proxy, a server that was killed can look like one that has finished.
    throw new Failure("the stream stopped before its end", { passing: true });
  } finally {
    exchange.close();
  }
}

async function open(exchange: Exchange): Promise<void> {
  const status = await exchange.send();
  if (status !== 200) {
    throw failureIn(await wholeBody(exchange), status);
  }
}

async function wholeBody(exchange: Exchange): Promise<string> {
  const body = new PendingText();
  for await (const chunk of exchange.chunks()) {
    body.add(chunk);
  }
  return body.take();
}

async function* lines(exchange: Exchange): AsyncGenerator<string, void> {
  const pending = new PendingText();
  for await (let chunk of exchange.chunks()) {
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE)) {
      pending.add(chunk.subarray(0, end));
      chunk = chunk.subarray(end + 1);
      const line = pending.take();
      if (line.trim()) {
        yield line;
      }
    }
    pending.add(chunk);
  }
}

/** The bytes of a message so far. They are decoded together, since a chunk can end within a character. */
class PendingText {
  #chunks: Uint8Array[] = [];
  #size = 0;

  add(chunk: Uint8Array): void {
    this.#size += chunk.length;
    if (this.#size > LARGEST_MESSAGE) {
      throw new Failure(`the reply is larger than ${LARGEST_MESSAGE >> 20} MiB`);
    }
    this.#chunks.push(chunk);
  }

  take(): string {
    const text = Buffer.concat(this.#chunks).toString();
    this.#chunks = [];
    this.#size = 0;
    return text;
  }
}

function understand<T>(read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new Failure(`the reply is not one of Remit's (${messageOf(cause)}); is the URL that of its HTTP port?`, {
      cause,
    });
  }
}

/** Reads an error. Only Remit's own reason proves a refusal, since proxies use the same statuses. */
function failureIn(body: string, httpStatus: number): Failure {
  try {
    return readStatus(asObject(JSON.parse(body)), httpStatus);
  } catch {
    const said = JSON.stringify(body.slice(0, 200).trim());
    const passing = PASSING_STATUSES.has(httpStatus);
    return new Failure(`HTTP ${httpStatus} from something other than Remit: ${said}`, { passing });
  }
}

function readStatus(reply: Record<string, unknown>, httpStatus: number): Failure {
  // A stream wraps it.
  const status = asObject(reply.error ?? reply);
  if (typeof status.code !== "number") {
    throw new TypeError("it has no code");
  }
  const message = String(status.message);
  const passing = PASSING_CODES.has(status.code) || PASSING_STATUSES.has(httpStatus);
  const retryAfterMs = readDuration(detail(status, "RetryInfo").retryDelay ?? "0s");
  const { domain, reason, metadata } = detail(status, "ErrorInfo");
  if (!REFUSALS.has(status.code) || domain !== "remit" || typeof reason !== "string" || !reason) {
    return new Failure(message, { passing, internal: status.code === INTERNAL, retryAfterMs });
  }
  const { field } = asObject(metadata ?? {});
  const refusal = new Refused(message, { reason, field: typeof field === "string" ? field : "", retryAfterMs });
  return new Failure(message, { inDoubt: false, passing, retryAfterMs, refusal });
}

function detail(status: Record<string, unknown>, name: string): Record<string, unknown> {
  const details = asArray(status.details ?? []).map(asObject);
  return details.find((found) => found["@type"] === `type.googleapis.com/google.rpc.${name}`) ?? {};
}
