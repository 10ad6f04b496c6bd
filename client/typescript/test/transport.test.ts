// What the shared table cannot show: the ways of fetch, aborts and timeouts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { api, Client, type ClientOptions, Unknown, Unreachable } from "remit-client";

import { serve, thrown } from "./support.js";

const NOWHERE = "https://remit.invalid";

function pay(url: string, options: ClientOptions = {}, signal?: AbortSignal, waitMs = 0) {
  return new Client(url, { token: "t", retryForMs: 0, ...options }).execute("pay", {}, { key: "k", signal, waitMs });
}

function failWith(cause: object) {
  return () => Promise.reject(new TypeError("fetch failed", { cause }));
}

test("fetch does not send a request again by itself", async () => {
  for (const status of [301, 307, 401, 408, 421, 503]) {
    let requests = 0;
    await using server = await serve((_, response) => {
      requests++;
      response.writeHead(status, { Location: "/", "Retry-After": "0" }).end();
    });
    await thrown(Unknown, pay(server.url));
    assert.equal(requests, 1, `after ${status}`);
  }
});

test("only a failure to connect proves that a request never left", async () => {
  const refused = { syscall: "connect", code: "ECONNREFUSED" };
  const reset = { syscall: "read", code: "ECONNRESET" };
  const neverLeft = [refused, new AggregateError([refused]), { syscall: "getaddrinfo" }, { code: "CERT_HAS_EXPIRED" }];
  for (const cause of neverLeft) {
    await thrown(Unreachable, pay(NOWHERE, { fetch: failWith(cause) }));
  }
  for (const cause of [reset, new AggregateError([refused, reset]), new AggregateError([]), { code: "ETIMEDOUT" }]) {
    await thrown(Unknown, pay(NOWHERE, { fetch: failWith(cause) }));
  }
});

test("silence is unknown", async () => {
  await using server = await serve(() => {});
  await thrown(Unknown, pay(server.url, { timeoutMs: 20 }));
});

test("an abort is unknown once the request may have left, whatever its reason looks like", async () => {
  const controller = new AbortController();
  const reason = new TypeError("fetch failed", { cause: { syscall: "connect" } });
  let requests = 0;
  await using server = await serve(() => {
    requests++;
    controller.abort(reason);
  });
  const error = await thrown(Unknown, pay(server.url, { retryForMs: Infinity }, controller.signal));
  assert.equal(error.cause, reason);
  await thrown(Unreachable, pay(server.url, { retryForMs: Infinity }, controller.signal));
  assert.equal(requests, 1);
});

test("an abort between tries keeps the doubt of the first", async () => {
  const controller = new AbortController();
  const fetch = () => {
    setImmediate(() => controller.abort());
    return Promise.reject(new Error("lost"));
  };
  await thrown(Unknown, pay(NOWHERE, { fetch, retryForMs: Infinity }, controller.signal));
});

test("a wait that is too long for fetch is made in parts", async (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const waits: number[] = [];
  const holding = async (_: string, init: RequestInit) => {
    const { wait } = (await new Response(init.body).json()) as { wait: string };
    waits.push(parseFloat(wait));
    now += parseFloat(wait) * 1000;
    return Response.json({ intent: { id: "in_1", action: "pay", state: "STATE_EXECUTING" } });
  };
  await thrown(Unknown, pay(NOWHERE, { fetch: holding }, undefined, 600_000));
  assert.deepEqual(waits, [240, 240, 120]);

  const gone = failWith({ syscall: "connect" });
  const leaving = (url: string, init: RequestInit) => (waits.length > 3 ? gone() : holding(url, init));
  await thrown(Unknown, pay(NOWHERE, { fetch: leaving }, undefined, 600_000));
});

test("a stream may be cut anywhere, but must have its end", async () => {
  const line = '{"heartbeat":{}}\n{"result":{"intent":{"summary":"é😀"}}}\n';
  async function read(text: string) {
    const bytes = Array.from(Buffer.from(text), (byte) => Uint8Array.of(byte));
    const body = new ReadableStream({ pull: (to) => (bytes.length > 0 ? to.enqueue(bytes.shift()) : to.close()) });
    const client = new Client(NOWHERE, { token: "t", fetch: () => Promise.resolve(new Response(body)) });
    const summaries = [];
    for await (const message of client.stream(api.WATCH_INTENTS, {})) {
      summaries.push(message.intent?.summary);
    }
    return summaries;
  }
  assert.deepEqual(await read(`${line}{"end":{}}\n`), ["é😀"]);
  await thrown(Unknown, read(line));
});

test("leaving a watch closes its connection", async () => {
  let onClose = () => {};
  const closed = new Promise<void>((resolve) => (onClose = resolve));
  await using server = await serve((_, response) => {
    response.on("close", onClose).write('{"result":{"intent":{"id":"in_1"}}}\n');
  });
  for await (const intent of new Client(server.url, { token: "t" }).watch(["in_1"])) {
    assert.equal(intent.id, "in_1");
    break;
  }
  await closed;
});

test("the token is not sent in the clear, and not shown", () => {
  const token = "remit_secret";
  for (const url of ["http://remit.invalid", "http://127.0.0.1.invalid", "https://a:b@remit.invalid", "remit:7401"]) {
    assert.throws(() => new Client(url, { token }), TypeError, url);
  }
  assert.throws(() => new Client(NOWHERE, { token: `Bearer ${token}` }), /give the token alone/);
  assert.throws(() => new Client(NOWHERE, { token: undefined }), /the token is empty/);
  const client = new Client("http://remit.invalid", { token, plaintext: true });
  assert.doesNotMatch(inspect(client, { showHidden: true, depth: null }) + JSON.stringify(client), /secret/);
});

test("a reply about another intent or batch is no answer", async () => {
  const intent = { id: "in_other", action: "other", state: "STATE_SUCCEEDED" };
  const batch = { id: "ba_other", size: 2, state: "BATCH_STATE_DONE" };
  const client = new Client(NOWHERE, { token: "t", fetch: () => Promise.resolve(Response.json({ intent, batch })) });
  await thrown(Unknown, client.execute("pay", {}, { key: "k" }));
  await thrown(Unknown, client.executeId("in_1"));
  await thrown(Unreachable, client.get("in_1"));
  await thrown(Unknown, client.executeBatch([{ action: "pay", params: {} }], { key: "k" }));
  await thrown(Unknown, client.waitBatch("ba_1"));
});
