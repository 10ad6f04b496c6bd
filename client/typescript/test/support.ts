import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { DevServer } from "remit-client/testing";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const REPOSITORY = join(PACKAGE, "../..");
export const TSC = join(PACKAGE, "node_modules/typescript/bin/tsc");

/** A payment of this many cents needs the approver. */
export const LARGE = 90_000;

/** What a model reads of a report. */
export interface Told {
  next: string;
  state?: string;
  intent_id?: string;
  duplicate_of?: string;
  reasons?: { code: string; message: string }[];
  result?: unknown;
}

export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async [Symbol.asyncDispose]() {
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
}

/** Starts Remit with a bank that books every request. It loses its reply to a payee whose name begins with "lost". */
export async function startWorld() {
  const books: string[] = [];
  const paid = (payee: string) => books.filter((entry) => entry === payee).length;
  const bank = await serve((request, response) => {
    response.setHeader("Content-Type", "application/json");
    if (request.method === "GET") {
      response.end(JSON.stringify({ count: paid(request.url?.split("/").at(-1) ?? "") }));
      return;
    }
    void json(request).then((body) => {
      const { to } = body as { to: string };
      books.push(to);
      return to.startsWith("lost") ? response.destroy() : response.end("{}");
    });
  });
  const dev = await DevServer.start({ bundle: join(PACKAGE, "test/bundle"), env: { TEST_BANK_URL: bank.url } });
  return {
    dev,
    paid,
    payer: dev.client("payer"),
    async decide(verdict: "approve" | "reject", intentId: string) {
      const approver = dev.client("approver");
      return approver[verdict](await approver.get(intentId));
    },
    async close() {
      await dev.close();
      await bank[Symbol.asyncDispose]();
    },
  };
}

export type World = Awaited<ReturnType<typeof startWorld>>;

/** Gives the error with which a call ends, which must be of the given class. */
export async function thrown<E>(kind: new (...args: never[]) => E, call: Promise<unknown>): Promise<E> {
  const ending = await call.catch((error: unknown) => error);
  assert(ending instanceof kind, `want ${kind.name}, got ${String(ending)}`);
  return ending;
}

export function only<T>(items: readonly T[]): T {
  assert.equal(items.length, 1, JSON.stringify(items));
  return items[0] as T;
}

/** Runs a program to its end, and gives its output. */
export async function run(cwd: string, [program = "", ...args]: string[], env = process.env): Promise<string> {
  try {
    const { stdout } = await promisify(execFile)(program, args, { cwd, env });
    return stdout;
  } catch (error) {
    // A compiler says on stdout what is wrong.
    assert.fail(`${String(error)}${(error as { stdout: string }).stdout}`);
  }
}
