// Sending a request once with fetch, and knowing whether it may have left.

import type { Connection } from "./connection.js";
import { messageOf } from "./errors.js";
import { Failure } from "./failure.js";

// A timer that is set for longer fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;
// Node's fetch writes nothing until a connection is made and its certificate is accepted. These errors come
// only before then. Others, such as ECONNRESET, can come on either side of that moment.
const CONNECTING_SYSCALLS = new Set<unknown>(["getaddrinfo", "connect"]);
const CONNECTING_CODES = new Set<unknown>([
  "UND_ERR_CONNECT_TIMEOUT",
  "CERT_HAS_EXPIRED",
  "CERT_NOT_YET_VALID",
  "DEPTH_ZERO_SELF_SIGNED_CERT",
  "ERR_TLS_CERT_ALTNAME_INVALID",
  "SELF_SIGNED_CERT_IN_CHAIN",
  "UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
  "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
]);

export interface Post {
  readonly path: string;
  readonly body: string;
  /** The longest that Remit may stay silent. */
  readonly patienceMs: number;
  readonly headers?: Readonly<Record<string, string>>;
}

/** One request and its reply. Its methods throw only Failure, and it must be closed. */
export class Exchange {
  readonly #connection: Connection;
  readonly #post: Post;
  readonly #controller = new AbortController();
  readonly #abort = () => this.#controller.abort(this.#connection.signal?.reason);
  #reader: ReadableStreamDefaultReader<Uint8Array> | undefined;

  constructor(connection: Connection, post: Post) {
    this.#connection = connection;
    this.#post = post;
    connection.signal?.addEventListener("abort", this.#abort);
  }

  /** Sends the request, and gives the reply's status. */
  async send(): Promise<number> {
    const { url, headers, fetch, signal } = this.#connection;
    if (signal?.aborted) {
      throw aborted(signal, false);
    }
    const body = new Blob([this.#post.body]);
    const response = await this.#patiently(() =>
      fetch(url + this.#post.path, {
        method: "POST",
        headers: {
          ...headers,
          ...this.#post.headers,
          "Content-Type": "application/json",
          "Content-Length": String(body.size),
          // A compressor on the way would hold back a stream's lines.
          "Accept-Encoding": "identity",
        },
        // After a 421, fetch sends any other kind of body again by itself, and tells only of the second try.
        body: body.stream(),
        duplex: "half",
        // Otherwise the standard has it answer a 401 by trying again, which fails for a stream.
        credentials: "omit",
        redirect: "manual",
        signal: this.#controller.signal,
      }),
    );
    this.#reader = response.body?.getReader();
    return response.status;
  }

  /** Gives the reply's body as it arrives. */
  async *chunks(): AsyncGenerator<Uint8Array, void> {
    const reader = this.#reader;
    while (reader) {
      const { done, value } = await this.#patiently(() => reader.read());
      if (done) {
        this.#reader = undefined;
        return;
      }
      yield value;
    }
  }

  close(): void {
    this.#connection.signal?.removeEventListener("abort", this.#abort);
    if (this.#reader) {
      this.#controller.abort();
    }
  }

  async #patiently<T>(step: () => Promise<T>): Promise<T> {
    const { patienceMs } = this.#post;
    const giveUp = () => this.#controller.abort(new Error(`it was silent for ${patienceMs} ms`));
    const timer = setTimeout(giveUp, Math.min(patienceMs, LONGEST_TIMER_MS));
    try {
      return await step();
    } catch (error) {
      throw this.#failure(error);
    } finally {
      clearTimeout(timer);
    }
  }

  #failure(error: unknown): Failure {
    const { signal } = this.#connection;
    // Its reason is the caller's own, and could be any error at all.
    if (signal?.aborted) {
      return aborted(signal, true);
    }
    const cause = propertyOf(error, "cause");
    const inDoubt = this.#reader !== undefined || !failedToConnect(cause);
    return new Failure(describe(cause ?? error), { inDoubt, passing: true, cause: error });
  }
}

/** Waits, or stops waiting once the call is aborted. Its next request then fails. */
export function pause({ signal }: Connection, milliseconds: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, signal?.aborted ? 0 : Math.min(milliseconds, LONGEST_TIMER_MS));
    signal?.addEventListener("abort", wake);

    function wake() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    }
  });
}

function aborted(signal: AbortSignal, inDoubt: boolean): Failure {
  return new Failure(`the call was aborted (${messageOf(signal.reason)})`, { inDoubt, cause: signal.reason });
}

function failedToConnect(cause: unknown): boolean {
  // A host with several addresses has an error for each.
  const errors = propertyOf(cause, "errors");
  if (Array.isArray(errors)) {
    return errors.length > 0 && errors.every(failedToConnect);
  }
  return CONNECTING_SYSCALLS.has(propertyOf(cause, "syscall")) || CONNECTING_CODES.has(propertyOf(cause, "code"));
}

function describe(error: unknown): string {
  return error instanceof AggregateError ? error.errors.map(messageOf).join(", ") : messageOf(error);
}

// Under some test runners, fetch's errors are not instances of the program's own Error.
function propertyOf(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}
