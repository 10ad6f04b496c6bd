// Every way in which a call can end other than in success.

import type { Batch, Intent } from "./api.js";

/** The end of any call that did not succeed. It does not say whether the effect happened: only its subclasses do. */
export class RemitError extends Error {
  override name = "RemitError";
  /** The call found Remit away or overloaded, so a later one may do better. */
  mayPass = false;
}

interface OutcomeDetails {
  intent?: Intent | undefined;
  batch?: Batch | undefined;
  cause?: unknown;
}

/** An intent or a batch that has not succeeded. */
export class Outcome extends RemitError {
  override name = "Outcome";
  /** The intent as last seen. A batch has none, and nor has an Unknown that got no answer. */
  readonly intent: Intent | undefined;
  /** The batch as last seen, likewise. */
  readonly batch: Batch | undefined;

  constructor(message: string, details: OutcomeDetails = {}) {
    super(message, details);
    this.intent = details.intent;
    this.batch = details.batch;
  }
}

/** Final: grants, policy or an approver said no. Nothing was sent. */
export class Denied extends Outcome {
  override readonly name = "Denied";
}

/** It waits for approvers, for a thaw, or for the target to finish. */
export class Waiting extends Outcome {
  override readonly name = "Waiting";
}

/** The effect may or may not have happened. Ask again with the same key, and never with another. */
export class Unknown extends Outcome {
  override readonly name = "Unknown";
}

/** Final: another intent holds the business key, and `intent.duplicateOf` names it. */
export class Duplicate extends Outcome {
  override readonly name = "Duplicate";
}

/** Final: it failed, expired or was cancelled. The effect did not happen. */
export class Failed extends Outcome {
  override readonly name = "Failed";
}

/** Final: some of a batch's effects stand, and others did not happen or were undone. */
export class Partial extends Outcome {
  override readonly name = "Partial";
}

/** Final: some of a batch's members took effect, and each of those has been undone. */
export class Undone extends Outcome {
  override readonly name = "Undone";
}

/** The request was turned down, by Remit or before it left. This call changed nothing. */
export class Refused extends RemitError {
  override readonly name = "Refused";
  /** Remit's stable code, such as INVALID_PARAMS. */
  readonly reason: string;
  /** The part of the request that is wrong, if one is. */
  readonly field: string;
  /** When to come back, if Remit said. */
  readonly retryAfterMs: number;

  constructor(message: string, details: { reason: string; field?: string; retryAfterMs?: number }) {
    super(message);
    this.reason = details.reason;
    this.field = details.field ?? "";
    this.retryAfterMs = details.retryAfterMs ?? 0;
  }
}

/** No answer came, and the call changed nothing: it only reads, or its request never left. */
export class Unreachable extends RemitError {
  override readonly name = "Unreachable";
}

/** A task will not be done in this run: its inputs have failed it, or it was given no slot. */
export class NoWork extends RemitError {
  override readonly name = "NoWork";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
