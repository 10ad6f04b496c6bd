// Claiming a task, and what its holder can do with it.

import * as api from "./api.js";
import { ask, hold } from "./calls.js";
import type { CallOptions, Connection } from "./connection.js";
import { Refused } from "./errors.js";
import * as intents from "./intents.js";
import type { Params } from "./json.js";
import { throwForState } from "./outcomes.js";
import * as runs from "./runs.js";

const DEFAULT_LEASE_MS = 60_000;

export interface LeaseOptions extends CallOptions {
  /** By default it is any of the caller's. */
  task?: string | undefined;
  /** How long a lease lasts unless it is extended. The default is a minute. */
  leaseMs?: number | undefined;
}

export interface ClaimOptions extends LeaseOptions {
  /** How long to wait for a task. By default it does not wait. */
  waitMs?: number | undefined;
}

/** A lease, as a Task and its loop share it. */
export interface Claim {
  readonly granted: api.ClaimTaskResponse;
  readonly inputs: runs.Inputs;
  readonly leaseMs: number;
  /** The work is with Remit or on its way there, so the end of the lease is no loss. */
  handedIn: boolean;
  /** What Remit answered to that. */
  answer?: object;
}

/** Leases a task. If the reply is lost, that task only waits until its lease lapses. */
export async function claim(
  connection: Connection,
  topology: string,
  options: ClaimOptions,
): Promise<Claim | undefined> {
  const { task, waitMs = 0, leaseMs = DEFAULT_LEASE_MS } = options;
  // Remit would read 0 as its default, and a worker would extend such a lease without a pause.
  if (!(leaseMs > 0)) {
    throw new RangeError("leaseMs must be more than 0");
  }
  const request = { topology, task, wait: waitMs, lease: leaseMs };
  const granted = await hold(connection, api.CLAIM_TASK, request, "read", (response) => response.run !== "");
  return granted.inputs && { granted, inputs: runs.inputsOf(granted.inputs), leaseMs, handedIn: false };
}

/** A task that a client has claimed. Whatever it sends is refused with LEASE_LOST once its lease is lost. */
export class Task {
  readonly run: string;
  readonly topology: string;
  readonly subject: string;
  readonly name: string;
  /** It is empty unless the task can have several. */
  readonly slot: string;
  /** The lease's id. */
  readonly lease: string;
  readonly inputs: runs.Inputs;
  /** The action and its key, if the task is an effect. */
  readonly effect: api.Effect | undefined;
  /** Ends the task's calls. In Client.work, it aborts when the lease is lost, or the worker is frozen or stopped. */
  readonly signal: AbortSignal;
  readonly #connection: Connection;
  readonly #claim: Claim;

  constructor(connection: Connection, claim: Claim) {
    this.run = claim.granted.run;
    this.topology = claim.granted.topology;
    this.subject = claim.granted.subject;
    this.name = claim.granted.task;
    this.slot = claim.granted.slot;
    this.lease = claim.granted.lease;
    this.inputs = claim.inputs;
    this.effect = claim.inputs.effect;
    this.signal = connection.signal ?? new AbortController().signal;
    this.#connection = connection;
    this.#claim = claim;
  }

  /** Sends the task's result. */
  send(summary: Params, { body, cost }: Pick<api.ItemInit, "body" | "cost"> = {}): Promise<api.SendResponse> {
    return this.sendItems([{ summary, body, cost }]);
  }

  /** Ends this try. Another follows if the topology allows it. */
  fail(): Promise<api.SendResponse> {
    return this.sendItems([{ outcome: "failed" }]);
  }

  /** Ends the task with no result, for all its owners. */
  abstain(): Promise<api.SendResponse> {
    return this.sendItems([{ outcome: "abstain" }]);
  }

  /** Hands out slots of a task, best first, with this task's result. A wave has no result. */
  handOut(to: string, slots: Iterable<Params>, { result }: { result?: Params } = {}): Promise<api.SendResponse> {
    const items = Array.from(slots, (summary) => ({ to, summary }));
    return this.sendItems(result === undefined ? items : [...items, { summary: result }]);
  }

  /** Asks for a revision of an input. This task can be claimed again once that is in. */
  sendBack(to: string, request: Params, { slot }: { slot?: string } = {}): Promise<api.SendResponse> {
    return this.sendItems([{ to, slot, summary: request }]);
  }

  /** Sends any items as the task, on the basis of its inputs. */
  sendItems(items: Iterable<api.ItemInit>): Promise<api.SendResponse> {
    const request = { run: this.run, task: this.name, basis: this.inputs.handle, items: [...items] };
    return this.#handIn(() => runs.send(this.#connection, request, this.lease));
  }

  /** Executes the task's effect under its key, and ends as Client.execute does. Remit records the outcome by itself. */
  async execute(params: Params, options: Omit<intents.ExecuteOptions, "key" | "signal"> = {}): Promise<api.Intent> {
    if (!this.effect) {
      throw new Refused(`the task ${this.name} is not an effect; send its result`, { reason: "INVALID_REQUEST" });
    }
    const { action, idempotencyKey: key } = this.effect;
    const proposal = intents.proposalMessage({ ...options, action, params, key });
    return this.#handIn(async () =>
      throwForState(await intents.execute(this.#connection, { proposal }, options.waitMs)),
    );
  }

  /** Makes the lease last from now for as long as it was claimed for. */
  async extend(): Promise<void> {
    await ask(this.#connection, api.EXTEND_LEASE, { lease: this.lease, duration: this.#claim.leaseMs });
  }

  /** Lets another worker claim the task at once. It uses up no try. */
  async release(): Promise<void> {
    await ask(this.#connection, api.EXTEND_LEASE, { lease: this.lease, release: true });
  }

  async #handIn<Answer extends object>(call: () => Promise<Answer>): Promise<Answer> {
    const before = this.#claim.handedIn;
    // An extension can be refused because of this call before the call's own reply is here.
    this.#claim.handedIn = true;
    try {
      const answer = await call();
      this.#claim.answer = answer;
      return answer;
    } catch (error) {
      this.#claim.handedIn = before;
      throw error;
    }
  }
}
