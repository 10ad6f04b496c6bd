// What a model is told about its call of a tool. The Python client uses the same words.

import { decimalAmount } from "./amounts.js";
import type { Intent, State } from "./api.js";
import { messageOf, Refused, type RemitError, Unknown, Unreachable } from "./errors.js";
import { intentIn } from "./intents.js";
import type { JsonObject } from "./json.js";

const ASK_LATER =
  " Do not reword it or do it another way. To learn how it ends, call this tool again with exactly the same" +
  " arguments, which repeats nothing.";
const NOT_KNOWN = "Outcome not known yet: it may have happened. Tell the user so." + ASK_LATER;
const TRY_ANEW =
  " This attempt had no effect and never will. Only if it is still wanted, call again with this intent_id as" +
  " {again}. If that was done before an interruption, you are told how that attempt went, and nothing is repeated.";

const ADVICE = new Map<State, string>([
  ["SUCCEEDED", "Done: it happened. Do not repeat it."],
  ["AWAITING_APPROVAL", "Not done yet: it is waiting for approval by people. Tell the user so." + ASK_LATER],
  ["APPROVED", "Not done yet: it is approved and waits to be carried out." + ASK_LATER],
  ["PROCESSING", "Not done yet: the target has it and is still working." + ASK_LATER],
  [
    "ESCALATED",
    "Outcome not known yet: it may have happened, and a person has to find out. Tell the user so." + ASK_LATER,
  ],
  [
    "DENIED",
    "Denied, and nothing was done. Tell the user the reasons, and do not look for a way round them." +
      " Only once the user says that the cause is fixed, call again with this intent_id as {again}.",
  ],
  ["REJECTED", "An approver said no, and nothing was done. Tell the user, and do not ask again."],
  [
    "CANCELLED",
    "It was cancelled, and nothing was done. Only if the user says so, call again with this intent_id as {again}.",
  ],
  ["FAILED", "It failed." + TRY_ANEW],
  ["EXPIRED", "Its deadline passed." + TRY_ANEW],
  [
    "DUPLICATE",
    "This call did nothing, because the intent under duplicate_of covers the same work." +
      " Only if duplicate_of_state is SUCCEEDED is that known to have happened. Do not look for another way to do it.",
  ],
]);
const READ_ADVICE = new Map<State, string>([
  ["SUCCEEDED", "Read: the answer is under result."],
  ["DENIED", "Denied. Tell the user the reasons, and do not look for a way round them."],
  ["CANCELLED", "It was cancelled. Read again only if the user says so."],
  ["FAILED", "The read failed. It changes nothing, so you may try again."],
  ["EXPIRED", "Its deadline passed. A read changes nothing, so you may try again."],
  ["REJECTED", "An approver said no. Tell the user, and ask again only with changes that the reasons ask for."],
  ["AWAITING_APPROVAL", "There is no answer yet: the read is waiting for approval by people. Tell the user so."],
]);
const READ_NOT_BACK = "There is no answer yet. A read changes nothing, so you may try again.";
const REVISE =
  "An approver asks for changes, and nothing was done. Make the changes that the reason gives, and call" +
  " again with this intent_id as {again}.";
const UNDONE =
  "It happened, and has since been undone by the intent under undone_by, so its effect no longer stands. Do" +
  " not repeat it unless the user says so.";
const DUPLICATE_UNDONE =
  "This call did nothing, because an earlier intent covers the same work. That one has been undone, so the" +
  " effect does not stand, and this action cannot do the same work again. Tell the user, and do not look for a" +
  " way round it.";
const DONE_BEFORE =
  "Done: it happened once, at effect_at. That was for the same request made earlier, such as" +
  " one that was interrupted or waited for approval, so this call started nothing new.";
const SECOND_TIME = " Only if the user wants it done a second time, call again with this intent_id as {again}.";
const BAD_ARGUMENTS = "This call started nothing. The reasons say what is wrong with its arguments.";
const NOT_STARTED =
  "This call started nothing, and the reasons say why. An earlier call with the same arguments may still" +
  " have happened." +
  ASK_LATER;
const KEY_TAKEN =
  "This call started nothing, because another intent covers the same work, perhaps with other arguments." +
  " That one may have happened. Tell the user, and do not look for another way to do it.";
const KEY_HELD =
  "This call started nothing, because the intent under duplicate_of covers the same work, perhaps with other" +
  " arguments. Its state is duplicate_of_state. Only if that is DENIED, REJECTED, FAILED, EXPIRED or CANCELLED," +
  " and this is still wanted, call again with its id as {again}. Otherwise it has happened or still may.";
const NOT_ENDED =
  "This call started nothing, because {again} names an intent that has not ended, so it may have happened or still" +
  " may. To learn how it ends, repeat the call that made it with exactly the same arguments.";

const REFUSAL_ADVICE = new Map([
  ["INVALID_PARAMS", BAD_ARGUMENTS],
  ["INVALID_REQUEST", BAD_ARGUMENTS],
  ["IDEMPOTENCY_KEY_REUSED", KEY_TAKEN],
]);

interface ReportDetails {
  intent?: Intent | undefined;
  error?: RemitError | undefined;
  holder?: Intent | undefined;
  held?: boolean;
}

/** The answer to a call of a tool. Give the model its text. */
export class Report {
  /** What the model should do. It holds only Remit's own words, and nothing that others wrote. */
  readonly next: string;
  /** The call's intent as last seen. */
  readonly intent: Intent | undefined;
  /** Why the call went no further. */
  readonly error: RemitError | undefined;
  /** Another intent that covers the same work, and so stands in this call's way. */
  readonly holder: Intent | undefined;
  /** It awaits approval, and is not sent until the call is made again. Only such a call can still be dropped. */
  readonly held: boolean;

  constructor(next: string, details: ReportDetails) {
    this.next = next;
    this.intent = details.intent;
    this.error = details.error;
    this.holder = details.holder;
    this.held = details.held ?? false;
  }

  /** It can go on only once people have decided. */
  get awaitsApproval(): boolean {
    return !this.error && this.intent?.state === "AWAITING_APPROVAL";
  }

  /** The report as the text of a JSON object. */
  get text(): string {
    return JSON.stringify(this);
  }

  toJSON(): JsonObject {
    const intent = this.intent ?? intentIn({});
    const amount = decimalAmount(intent);
    const reasons = intent.reasons.map(({ code, message }) => ({ code, message }));
    if (this.error) {
      const code = this.error instanceof Refused ? this.error.reason : "NO_ANSWER";
      reasons.push({ code, message: this.error.message });
    }
    const fields = {
      next: this.next,
      state: this.error instanceof Unknown ? "UNKNOWN" : (this.intent?.state ?? ""),
      intent_id: intent.id,
      summary: intent.summary,
      amount: amount === undefined ? "" : `${intent.unit} ${amount}`,
      effect_at: intent.effectAt ?? "",
      reasons,
      url: intent.url,
      duplicate_of: this.holder?.id ?? intent.duplicateOf,
      duplicate_of_state: this.holder?.state ?? "",
      undone_by: intent.undoneBy,
      target_said: intent.targetSaid,
    };
    const report: JsonObject = Object.fromEntries(Object.entries(fields).filter(([, value]) => value.length > 0));
    if (intent.result !== undefined) {
      report.result = intent.result;
    }
    return report;
  }
}

/** Says what to do about an intent. `again` is the argument by which the model asks for another. */
export function adviceOn(intent: Intent, again: string): string {
  return templateFor(intent).replace("{again}", again);
}

/** Says what to do about a read, which is always safe to make again. */
export function adviceOnRead(intent: Intent): string {
  return READ_ADVICE.get(intent.state) ?? READ_NOT_BACK;
}

/** Reports an intent that had SUCCEEDED before this call. */
export function onDoneBefore(intent: Intent, again: string, repeatable: boolean): Report {
  const advice = intent.undoneBy ? UNDONE : DONE_BEFORE;
  return new Report(repeatable ? advice + SECOND_TIME.replace("{again}", again) : advice, { intent });
}

/** Reports a call whose key belongs to an intent that asked for something else. */
export function onKeyTaken(error: Refused, holder: Intent, again: string): Report {
  return new Report(KEY_HELD.replace("{again}", again), { error, holder });
}

/** Reports a call that asks for another intent while the one that it names is under way. */
export function onNotEnded(holder: Intent, again: string): Report {
  return new Report(NOT_ENDED.replace("{again}", again), { holder });
}

/** Reports a call that met an error. It never says that nothing happened, since one before a crash may have. */
export function onError(error: unknown, intent?: Intent): Report {
  if (error instanceof Refused) {
    return new Report(REFUSAL_ADVICE.get(error.reason) ?? NOT_STARTED, { intent, error });
  }
  if (error instanceof Unreachable) {
    return new Report(NOT_STARTED, { intent, error });
  }
  const unknown = error instanceof Unknown ? error : new Unknown(messageOf(error), { cause: error });
  return new Report(NOT_KNOWN, { intent, error: unknown });
}

function templateFor(intent: Intent): string {
  if (intent.duplicateOfUndoneBy) {
    return DUPLICATE_UNDONE;
  }
  if (intent.undoneBy) {
    return UNDONE;
  }
  if (intent.reasons.some((reason) => reason.code === "REVISION_REQUESTED")) {
    return REVISE;
  }
  return ADVICE.get(intent.state) ?? NOT_KNOWN;
}
