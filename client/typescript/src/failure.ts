import type { Refused } from "./errors.js";

interface FailureDetails {
  inDoubt?: boolean;
  passing?: boolean;
  internal?: boolean;
  retryAfterMs?: number;
  refusal?: Refused;
  cause?: unknown;
}

/** One try that gave no response. A caller never sees it, since an earlier try may have fared otherwise. */
export class Failure extends Error {
  /** Remit may have acted on it. */
  readonly inDoubt: boolean;
  /** Another try may do better. */
  readonly passing: boolean;
  /** Remit met a fault of its own. A call gives up on that, and a worker waits it out. */
  readonly internal: boolean;
  readonly retryAfterMs: number;
  readonly refusal: Refused | undefined;

  constructor(message: string, details: FailureDetails = {}) {
    super(message, details);
    this.inDoubt = details.inDoubt ?? true;
    this.passing = details.passing ?? false;
    this.internal = details.internal ?? false;
    this.retryAfterMs = details.retryAfterMs ?? 0;
    this.refusal = details.refusal;
  }

  /** Takes any other error for a try in doubt, since nothing shows when it came. */
  static from(error: unknown): Failure {
    return error instanceof Failure ? error : new Failure(String(error), { cause: error });
  }
}
