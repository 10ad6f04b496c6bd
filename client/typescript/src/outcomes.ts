// What each state means to a caller.

import type { Batch, BatchState, Intent, State } from "./api.js";
import { Denied, Duplicate, Failed, type Outcome, Partial, Undone, Unknown, Waiting } from "./errors.js";

type Ending = typeof Outcome | "success";

// A state that is in neither table is Unknown, even one that this client has never heard of.
const INTENTS = new Map<State, Ending>([
  ["SUCCEEDED", "success"],
  ["DENIED", Denied],
  ["REJECTED", Denied],
  ["AWAITING_APPROVAL", Waiting],
  ["APPROVED", Waiting],
  ["PROCESSING", Waiting],
  ["DUPLICATE", Duplicate],
  ["FAILED", Failed],
  ["CANCELLED", Failed],
  ["EXPIRED", Failed],
]);
const BATCHES = new Map<BatchState, Ending>([
  ["DONE", "success"],
  ["AWAITING_APPROVAL", Waiting],
  ["APPROVED", Waiting],
  ["PARTIAL", Partial],
  ["UNDONE", Undone],
]);

/** Reports whether the state of an intent or a batch will never change again. */
export function isFinal(subject: Intent | Batch): boolean {
  const ending = endingOf(subject);
  return ending !== Waiting && ending !== Unknown;
}

/** Returns an intent that has SUCCEEDED or a batch that is DONE, and throws the outcome of any other. */
export function throwForState<Subject extends Intent | Batch>(subject: Subject): Subject {
  const Ending = endingOf(subject);
  if (Ending === "success") {
    return subject;
  }
  let state = [subject.state, ...subject.reasons.map((reason) => reason.message)].join(": ");
  if (isBatch(subject)) {
    throw new Ending(`batch ${subject.id} is ${state}`, { batch: subject });
  }
  const undo = subject.duplicateOfUndoneBy;
  if (!state.includes(undo)) {
    state += `; intent ${subject.duplicateOf} has since been undone by ${undo}`;
  }
  throw new Ending(`intent ${subject.id} is ${state}`, { intent: subject });
}

function endingOf(subject: Intent | Batch): Ending {
  if (!isBatch(subject)) {
    return INTENTS.get(subject.state) ?? Unknown;
  }
  if (subject.state !== "NOTHING_DONE") {
    return BATCHES.get(subject.state) ?? Unknown;
  }
  // Failed is kept for work that may be tried again. A duplicate's effect may exist, and a denial stands.
  const members = new Set(subject.counts.map((count) => INTENTS.get(count.state)));
  return [Duplicate, Denied].find((ending) => members.has(ending)) ?? Failed;
}

function isBatch(subject: Intent | Batch): subject is Batch {
  return "members" in subject;
}
