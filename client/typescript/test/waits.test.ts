// Waits during an outage, against a stand-in for Remit.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Client, Unknown, Waiting } from "remit-client";
import { wait } from "remit-client/langgraph";

import { thrown } from "./support.js";

const PAUSES = [{ intent_id: "in_1", summary: "", url: "", tool: "", call_id: "" }];
const BAD_TOKEN = { "@type": "type.googleapis.com/google.rpc.ErrorInfo", domain: "remit", reason: "INVALID_TOKEN" };

const open = standing("AWAITING_APPROVAL", "AWAITING_APPROVAL");
const done = standing("SUCCEEDED", "DONE");
const outage = () => new Response("", { status: 503 });
const refusal = () => Response.json({ code: 16, message: "bad token", details: [BAD_TOKEN] }, { status: 401 });

function standing(state: string, batchState: string) {
  const intent = { id: "in_1", state: `STATE_${state}` };
  const batch = { id: "ba_1", state: `BATCH_STATE_${batchState}` };
  return () => Response.json({ intent, batch });
}

/** Gives a client that has no patience of its own, and gets the replies in turn. After them comes an outage. */
function answered(...replies: (() => Response)[]): Client {
  const fetch = () => Promise.resolve((replies.shift() ?? outage)());
  return new Client("https://remit.invalid", { token: "t", retryForMs: 0, fetch });
}

const waits: Record<string, (client: Client, timeoutMs?: number) => Promise<unknown>> = {
  intent: (client, timeoutMs) => client.wait("in_1", { timeoutMs }),
  batch: (client, timeoutMs) => client.waitBatch("ba_1", { timeoutMs }),
  pause: (client, timeoutMs) => wait(client, PAUSES, { timeoutMs }),
};

describe("a wait", { concurrency: true }, () => {
  for (const [name, waitFor] of Object.entries(waits)) {
    test(`for the ${name} outlasts an outage until its timeout, but not a refusal`, async () => {
      await waitFor(answered(outage, outage, done), 3_600_000);
      await thrown(Waiting, waitFor(answered(open), 0));
      await assert.rejects(waitFor(answered(outage, refusal, done), 3_600_000), /bad token/);
      const { intent, batch } = await thrown(Unknown, waitFor(answered(open), 500));
      assert.equal((intent ?? batch)?.state, "AWAITING_APPROVAL");
    });
  }

  test("with no timeout outlasts retryForMs only for a pause", async () => {
    const client = answered(outage, outage, outage, done);
    await thrown(Unknown, client.wait("in_1"));
    await thrown(Unknown, client.waitBatch("ba_1"));
    await wait(client, PAUSES);
  });
});
