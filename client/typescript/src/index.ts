// The TypeScript client of Remit.
//
// An agent needs one call. It returns only when the effect happened, and calling it again with the same key
// is always safe:
//
//     const client = new Client(url, { token });
//     const intent = await client.execute("payment.send", params, { key: "invoice/1042", purpose: "invoices" });

export { decimalAmount } from "./amounts.js";
export * as api from "./api.js";
export type { Batch, BatchState, Intent, State } from "./api.js";
export type {
  ApproveBatchOptions,
  ExecuteBatchOptions,
  GetBatchOptions,
  PreviewBatchOptions,
  ProposeBatchOptions,
} from "./batches.js";
export { Client, type Seen } from "./client.js";
export type { CallOptions, ClientOptions, Fetch } from "./connection.js";
export {
  Denied,
  Duplicate,
  Failed,
  NoWork,
  Outcome,
  Partial,
  Refused,
  RemitError,
  Undone,
  Unknown,
  Unreachable,
  Waiting,
} from "./errors.js";
export type { WaitOptions } from "./following.js";
export type { DelegateOptions } from "./grants.js";
export type {
  ExecuteOptions,
  HoldOptions,
  NoteOptions,
  PreviewOptions,
  Proposal,
  ProposeOptions,
  RejectOptions,
} from "./intents.js";
export type { JsonObject, JsonValue, Params } from "./json.js";
export { isFinal, throwForState } from "./outcomes.js";
export type { Report } from "./reports.js";
export type { GatherOptions, Inputs, OpenRunOptions, ReceiveOptions, SendItemsOptions, SendOptions } from "./runs.js";
export type { ClaimOptions, Task } from "./tasks.js";
export type { CallToolOptions, ProposeToolOptions } from "./tool-calls.js";
export type { KeyFunction, Tool, ToolsOptions } from "./tools.js";
export type { Int64, Method, Milliseconds, Stream, Timestamp } from "./wire.js";
export type { Handler, WorkOptions } from "./work.js";
