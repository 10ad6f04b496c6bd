// Asking for one effect.

import * as api from "./api.js";
import { ask, change, hold } from "./calls.js";
import { readMessage } from "./codec.js";
import type { CallOptions, Connection } from "./connection.js";
import { Refused } from "./errors.js";
import type { Params } from "./json.js";
import { isFinal } from "./outcomes.js";

export const DEFAULT_WAIT_MS = 30_000;

export interface PreviewOptions extends CallOptions {
  /** What the effect is for. A grant may allow only some purposes. */
  purpose?: string | undefined;
  /** For each slot of the action's evidence, the handle of a message in a run. */
  evidence?: Readonly<Record<string, string>> | undefined;
}

export interface NoteOptions extends CallOptions {
  /** It is shown to people, and decides nothing. */
  note?: string | undefined;
}

export interface ProposeOptions extends PreviewOptions, NoteOptions {
  /**
   * Derive it from the work, such as "invoice/1042", so that it is the same after a crash. The same key always
   * gives the same intent.
   */
  key: string;
}

export interface HoldOptions extends CallOptions {
  /** How long Remit holds the call for an outcome. The default is 30 seconds. */
  waitMs?: number | undefined;
}

export interface ExecuteOptions extends ProposeOptions, HoldOptions {}

export interface RejectOptions extends NoteOptions {
  /** Asks the proposer to propose again with the changes in the note. */
  revise?: boolean | undefined;
}

/** One member of a batch. Its key may be left out. */
export interface Proposal extends Omit<ProposeOptions, "key" | "signal"> {
  action: string;
  params: Params;
  key?: string | undefined;
}

export function proposalMessage({ action, params, key, purpose, note, evidence }: Proposal): api.ProposalInit {
  return { action, params, idempotencyKey: key, purpose, note, evidence };
}

/** Gives a response's intent, or an empty one, whose outcome is Unknown. */
export function intentIn(response: { intent?: api.Intent }): api.Intent {
  return response.intent ?? readMessage("Intent", {});
}

/** Executes an intent, and returns it in whatever state it then is. */
export async function execute(
  connection: Connection,
  subject: { proposal: api.ProposalInit } | { intentId: string },
  wait = DEFAULT_WAIT_MS,
): Promise<api.Intent> {
  const isOver = (response: api.ExecuteResponse) => isFinal(intentIn(response));
  return intentIn(await hold(connection, api.EXECUTE, { ...subject, wait }, "repeatable", isOver));
}

/** Has an intent decided, and returns it in whatever state it then is. */
export async function propose(connection: Connection, proposal: Proposal): Promise<api.Intent> {
  return intentIn(await change(connection, api.PROPOSE, { proposal: proposalMessage(proposal) }));
}

export async function get(connection: Connection, intentId: string): Promise<api.Intent> {
  return intentIn(await ask(connection, api.GET_INTENT, { intentId }));
}

export async function find(connection: Connection, idempotencyKey: string): Promise<api.Intent | undefined> {
  try {
    return intentIn(await ask(connection, api.GET_INTENT, { idempotencyKey }));
  } catch (error) {
    if (error instanceof Refused && error.reason === "INTENT_NOT_FOUND") {
      return undefined;
    }
    throw error;
  }
}

export async function receipts(connection: Connection, intentId: string): Promise<api.Receipt[]> {
  const found: api.Receipt[] = [];
  let pageToken = "";
  do {
    const page = await ask(connection, api.LIST_RECEIPTS, { intentId, pageToken });
    found.push(...page.receipts);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return found;
}
