import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

import { api, Client, decimalAmount, type Params, Refused } from "remit-client";

import { digest } from "../dist/digest.js";
import { thrown } from "./support.js";

/** It has what the decimal libraries have in common. */
class Decimal {
  constructor(private readonly text: string) {}
  toFixed = () => this.text;
  toString = () => this.text;
}

// It answers with the params that it was sent.
const client = new Client("https://remit.invalid", {
  token: "t",
  async fetch(_, init) {
    const { proposal } = (await new Response(init.body).json()) as { proposal: { action: string; params: unknown } };
    const amount = "9223372036854775807";
    const { action, params } = proposal;
    return Response.json({ intent: { state: "STATE_SUCCEEDED", action, params, amount, decimals: 2 } });
  },
});
const execute = (params: Params) => client.execute("pay", params, { key: "k" });

test("values that JSON can carry arrive as they were", async () => {
  const foreign: unknown = runInNewContext("({ list: [1] })");
  const intent = await execute({ big: 4200n, price: new Decimal("19.990"), absent: undefined, foreign });
  assert.deepEqual(intent.params, { big: 4200, price: 19.99, foreign: { list: [1] } });

  const text = '{"__proto__": {"a": "}\\\\"}, "b" : [ 1E2, -0.50, [], {"": ","} ]}';
  assert.deepEqual((await execute(text)).params, JSON.parse(text));
});

test("a value that would change is refused by its name", async () => {
  const numbers = [NaN, Infinity, 2 ** 53, -(2n ** 53n), new Decimal("0.10000000000000000001"), new Decimal("NaN")];
  const others = [undefined, new Map(), new Set(), new Date(), Buffer.of(1), "\ud800", { "\udc00": 1 }, () => 1];
  for (const value of [...numbers, ...others]) {
    const { reason, field } = await thrown(Refused, execute({ lines: [1, value] }));
    assert.deepEqual([reason, field], ["INVALID_PARAMS", "params.lines[1]"]);
  }
  const circular: unknown[] = [];
  circular.push(circular);
  await thrown(Refused, execute({ circular }));
  await thrown(Refused, execute({ holes: new Array(1) }));
  await thrown(Refused, execute(new Map([["cents", 1]])));

  const members = [{}, { cents: NaN }].map((params) => ({ action: "pay", params }));
  const { field } = await thrown(Refused, client.executeBatch(members, { key: "k" }));
  assert.equal(field, "proposals[1].params.cents");
});

test("a limit is not dropped because it is misspelt, rounded or empty", async () => {
  const misspelt = { to: "worker", maxAmmount: { EUR: 1 } };
  await thrown(Refused, client.delegate("pay", misspelt));
  await thrown(Refused, client.delegate("pay", { to: "worker", maxAmount: { EUR: 2 ** 53 } }));
  await thrown(TypeError, client.delegate("pay", { to: "worker", actions: [] }));
  await thrown(TypeError, client.delegate("pay", { to: "worker", maxAmount: {} }));
  await thrown(Refused, client.call(api.LIST_INTENTS, { since: new Date(NaN) }));
});

test("an intent keeps every digit through JSON, a spread and a clone", async () => {
  const intent = await execute({});
  assert.deepEqual(JSON.parse(JSON.stringify({ ...intent })), structuredClone(intent));
  assert.equal(decimalAmount(intent), "92233720368547758.07");
  assert.equal(decimalAmount({ unit: "EUR", amount: "-5", decimals: 2 }), "-0.05");
  assert.equal(decimalAmount({ unit: "JPY", amount: "5", decimals: 0 }), "5");
  assert.equal(decimalAmount({ unit: "points", amount: "5" }), undefined);
});

test("a key is the one that the Python client derives", () => {
  const params = { "😀": [1e-7, 0.00005, 0.0001, -1.5e-10, 19.99], "\uffff": 'é\n"\x01\x7f', 10: null, 9: true };
  assert.equal(
    digest(["job", "payment.send", "", params]),
    "29d4a83446fb505537d7af40b56cd23e362e4d09ecba753853f78f388f077b34",
  );
});
