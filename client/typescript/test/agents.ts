// Runs an agent as a process of its own, and holds the cases that every adapter must pass.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import type { Script, Transcript } from "./script.js";
import { LARGE, only, PACKAGE, type Told, type World } from "./support.js";

type Play = (job: string | undefined, script: Partial<Script>) => Promise<Transcript>;

export async function agent(world: World, framework: "ai" | "langgraph") {
  const stores = await mkdtemp(join(tmpdir(), "remit-agent-"));
  const play: Play = async (job, given) => {
    const script = { url: world.dev.url, token: world.dev.tokens.payer, store: join(stores, `${job}`), job, ...given };
    // It inherits no variable that could tell a framework to trace.
    const child = spawn(process.execPath, [join(PACKAGE, `build/${framework}-agent.js`), JSON.stringify(script)], {
      env: { NODE_COMPILE_CACHE: join(stores, "cache") },
    });
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    assert.equal(child.signalCode ?? child.exitCode, script.kill ? "SIGKILL" : 0, errors);
    return JSON.parse(output) as Transcript;
  };
  return { play, close: () => rm(stores, { recursive: true }) };
}

/** Gives the reports that the model got, none of which may look like a tool's error. */
export function reports({ told }: Transcript): Told[] {
  assert.deepEqual(
    told.filter((result) => result.failed),
    [],
  );
  return told.map((result) => JSON.parse(result.text) as Told);
}

export function sharedCases(world: World, play: Play): void {
  test("killed after the effect, it plans again and pays once", async () => {
    const killed = await play("crash", { calls: [{ to: "crash", cents: 100 }], kill: "after the effect" });
    assert.deepEqual(killed.told, []);
    assert.equal(world.paid("crash"), 1);

    const restarted = await play("crash", { calls: [{ cents: 100, remit_note: "second try", to: "crash" }] });
    assert.match(only(reports(restarted)).next, /^Done: it happened once/);
    assert.equal(world.paid("crash"), 1);
  });

  test("killed while it waits, it resumes after the approval and pays once", async () => {
    const killed = await play("wait", { calls: [{ to: "wait", cents: LARGE }], kill: "while it waits" });
    assert.equal(world.paid("wait"), 0);

    await world.decide("approve", only(killed.paused));
    const resumed = await play("wait", { resume: true });
    assert.equal(only(reports(resumed)).state, "SUCCEEDED");
    assert.equal(world.paid("wait"), 1);
  });

  test("a rejection stands, whatever the app answers", async () => {
    const { paused } = await play("reject", { calls: [{ to: "reject", cents: LARGE }] });
    await world.decide("reject", only(paused));
    const resumed = await play("reject", { resume: true });
    assert.equal(only(reports(resumed)).state, "REJECTED");
    assert.equal(world.paid("reject"), 0);
  });

  test("an outcome that Remit does not know is told as such, and asking again repeats nothing", async () => {
    const calls = [{ to: "lost", cents: 100 }];
    const first = only(reports(await play("lost", { calls })));
    assert.match(first.next, /^Outcome not known yet: it may have happened/);

    const second = await play("lost", { calls: [{ ...calls[0], remit_again: first.intent_id }] });
    assert.equal(only(reports(second)).duplicate_of, first.intent_id);
    assert.equal(world.paid("lost"), 1);
  });

  test("a reply from Remit that is lost is told as unknown", async () => {
    const transcript = await play("unheard", { calls: [{ to: "unheard", cents: 100 }], lose: "Execute" });
    assert.equal(only(reports(transcript)).state, "UNKNOWN");
    assert.equal(world.paid("unheard"), 1);
  });

  test("two jobs with equal arguments pay twice", async () => {
    await play("first", { calls: [{ to: "equal", cents: 100 }] });
    await play("second", { calls: [{ to: "equal", cents: 100 }] });
    assert.equal(world.paid("equal"), 2);
  });

  test("remit_again pays a second time, and only once through a crash", async () => {
    const first = only(reports(await play("again", { calls: [{ to: "again", cents: 100 }] })));
    const calls = [{ to: "again", cents: 100, remit_again: first.intent_id }];
    await play("again", { calls, kill: "after the effect" });
    await play("again", { calls });
    assert.equal(world.paid("again"), 2);
  });

  test("parallel calls each get their report, with or without optional arguments", async () => {
    const calls = [
      { to: "plain", cents: 100 },
      { to: "plain", cents: 100, memo: null },
      { to: "memo", cents: 100, memo: "rent", remit_note: null, remit_again: null },
      { to: "bad", cents: "many" },
    ];
    const told = reports(await play("parallel", { calls }));
    assert.deepEqual(
      told.map((report) => report.state ?? report.reasons?.[0]?.code),
      ["SUCCEEDED", "SUCCEEDED", "SUCCEEDED", "INVALID_PARAMS"],
    );
    assert.deepEqual(["plain", "memo", "bad"].map(world.paid), [1, 1, 0]);
  });

  test("parallel calls of which some wait pay once each", async () => {
    const calls = [
      { to: "mixed-a", cents: LARGE },
      { to: "mixed-b", cents: 100 },
      { to: "mixed-c", cents: LARGE },
    ];
    let transcript = await play("mixed", { calls });
    for (let round = 0; round < 2 && transcript.paused.length > 0; round++) {
      await Promise.all(transcript.paused.map((id) => world.decide("approve", id)));
      transcript = await play("mixed", { resume: true });
    }
    assert.deepEqual(
      reports(transcript).map((report) => report.state),
      ["SUCCEEDED", "SUCCEEDED", "SUCCEEDED"],
    );
    assert.deepEqual(["mixed-a", "mixed-b", "mixed-c"].map(world.paid), [1, 1, 1]);
  });

  test("a hook that throws after the effect does not reach the model", async () => {
    const transcript = await play("hook", { calls: [{ to: "hook", cents: 100 }], faultyHook: true });
    assert.equal(only(reports(transcript)).state, "SUCCEEDED");
  });
}
