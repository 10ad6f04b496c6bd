import * as api from "./api.js";
import type { Batch, Intent } from "./api.js";
import * as batches from "./batches.js";
import { batchIn, batchMessage } from "./batches.js";
import { ask, call, change, stream } from "./calls.js";
import { type CallOptions, type ClientOptions, connect, type Connection } from "./connection.js";
import * as following from "./following.js";
import * as grants from "./grants.js";
import * as intents from "./intents.js";
import { intentIn, type Proposal, proposalMessage } from "./intents.js";
import type { Params } from "./json.js";
import { throwForState } from "./outcomes.js";
import type { Report } from "./reports.js";
import * as runs from "./runs.js";
import { claim, type ClaimOptions, Task } from "./tasks.js";
import { answerCall, type CallToolOptions, type ProposeToolOptions } from "./tool-calls.js";
import { listTools, type Tool, type ToolsOptions } from "./tools.js";
import type { Method, Stream } from "./wire.js";
import { type Handler, work, type WorkOptions } from "./work.js";

/** What an approver has seen of an intent or a batch. */
export type Seen = Pick<Intent, "id" | "digest">;

/** Gives the adapters a client's connection. The package does not export it, since that holds the token. */
export let connectionOf: (client: Client, options: CallOptions) => Connection;

/** Calls Remit as one principal. Any number of calls can share it, and it holds nothing that must be closed. */
export class Client {
  // A private field stays out of console.log, and this one holds the token.
  readonly #connection: Connection;

  static {
    connectionOf = (client, options) => client.#with(options);
  }

  /** Makes a client of Remit's HTTP port. It throws a TypeError for what cannot work or would leak the token. */
  constructor(url: string, options: ClientOptions) {
    this.#connection = connect(url, options);
  }

  /**
   * Proposes an effect and has it carried out. It returns only if the effect happened.
   *
   * An intent that needs approvers throws Waiting at once, and Remit sends it when they agree, with no further call.
   */
  async execute(action: string, params: Params, options: intents.ExecuteOptions): Promise<Intent> {
    const proposal = proposalMessage({ ...options, action, params });
    return throwForState(await intents.execute(this.#with(options), { proposal }, options.waitMs));
  }

  /** Executes an intent that has been proposed. */
  async executeId(intentId: string, options: intents.HoldOptions = {}): Promise<Intent> {
    return throwForState(await intents.execute(this.#with(options), { intentId }, options.waitMs));
  }

  /** Has an effect decided, and sends nothing. It returns if the intent is APPROVED or has SUCCEEDED. */
  async propose(action: string, params: Params, options: intents.ProposeOptions): Promise<Intent> {
    const intent = await intents.propose(this.#with(options), { ...options, action, params });
    return intent.state === "APPROVED" ? intent : throwForState(intent);
  }

  /** Explains how a proposal would be decided, and stores nothing. */
  async preview(action: string, params: Params, options: intents.PreviewOptions = {}): Promise<api.PreviewResponse> {
    const { purpose, evidence } = options;
    return ask(this.#with(options), api.PREVIEW, { proposal: { action, params, purpose, evidence } });
  }

  /** Says yes to exactly the intent that the caller has seen, and returns it as it then stands. */
  async approve(seen: Seen, options: intents.NoteOptions = {}): Promise<Intent> {
    const request = { intentId: seen.id, digest: seen.digest, note: options.note };
    return intentIn(await change(this.#with(options), api.APPROVE, request));
  }

  /** Says no to an intent. */
  async reject(seen: Seen, options: intents.RejectOptions = {}): Promise<Intent> {
    const request = { intentId: seen.id, digest: seen.digest, note: options.note, revise: options.revise };
    return intentIn(await change(this.#with(options), api.REJECT, request));
  }

  /** Withdraws an intent. It throws Refused if an attempt has begun, and the effect may then happen. */
  async cancel(intentId: string, options: intents.NoteOptions = {}): Promise<Intent> {
    return intentIn(await change(this.#with(options), api.CANCEL, { intentId, note: options.note }));
  }

  /** Returns an intent in whatever state it is. */
  async get(intentId: string, options: CallOptions = {}): Promise<Intent> {
    return intents.get(this.#with(options), intentId);
  }

  /** Returns the intent that one of the caller's keys has made. If there is none, a request may still be on its way. */
  async find(key: string, options: CallOptions = {}): Promise<Intent | undefined> {
    return intents.find(this.#with(options), key);
  }

  /**
   * Follows an intent until it is final, through restarts of the server, and ends as execute would.
   *
   * It waits an outage out until timeoutMs, or with none for retryForMs. If it cannot go on or is aborted, it
   * throws Unknown with the intent as last seen.
   */
  async wait(intentId: string, options: following.WaitOptions = {}): Promise<Intent> {
    return throwForState(await following.lastState(this.#with(options), intentId, options.timeoutMs));
  }

  /**
   * Gives up to 1,000 intents now and as they change, through restarts of the server, until all are final.
   *
   * States that pass quickly may be skipped. If it cannot go on or is aborted, it throws Unknown.
   */
  watch(intentIds: string | Iterable<string>, options: CallOptions = {}): AsyncGenerator<Intent, void> {
    if (typeof options === "string") {
      throw new TypeError("give watch several ids as one array");
    }
    return following.watch(this.#with(options), typeof intentIds === "string" ? [intentIds] : [...intentIds]);
  }

  /** Returns all of an intent's receipts, oldest first. */
  async receipts(intentId: string, options: CallOptions = {}): Promise<api.Receipt[]> {
    return intents.receipts(this.#with(options), intentId);
  }

  /** Lists the actions that the caller holds a right over. */
  async actions(options: CallOptions = {}): Promise<api.Action[]> {
    const response = await ask(this.#with(options), api.LIST_ACTIONS, {});
    return response.actions;
  }

  /**
   * Proposes up to 10,000 effects and has them carried out. It returns only if every one happened.
   *
   * The batch holds only the first page of its members.
   */
  async executeBatch(members: Iterable<Proposal>, options: batches.ExecuteBatchOptions): Promise<Batch> {
    const request = { ...batchMessage(members, options), note: options.note };
    return throwForState(await batches.execute(this.#with(options), request, options.waitMs));
  }

  /** Executes a batch that has been proposed. */
  async executeBatchId(batchId: string, options: intents.HoldOptions = {}): Promise<Batch> {
    return throwForState(await batches.execute(this.#with(options), { batchId }, options.waitMs));
  }

  /**
   * Has a batch decided, and sends nothing. It returns if the batch is APPROVED or DONE.
   *
   * A parallel batch is APPROVED even if some members are denied.
   */
  async proposeBatch(members: Iterable<Proposal>, options: batches.ProposeBatchOptions): Promise<Batch> {
    const request = { ...batchMessage(members, options), note: options.note };
    const batch = batchIn(await change(this.#with(options), api.PROPOSE_BATCH, request));
    return batch.state === "APPROVED" ? batch : throwForState(batch);
  }

  /** Explains how a batch would be decided, and stores nothing. */
  async previewBatch(
    members: Iterable<Proposal>,
    options: batches.PreviewBatchOptions = {},
  ): Promise<api.PreviewBatchResponse> {
    return ask(this.#with(options), api.PREVIEW_BATCH, batchMessage(members, options));
  }

  /** Says yes to exactly the batch that the caller has seen. */
  async approveBatch(seen: Seen, options: batches.ApproveBatchOptions = {}): Promise<api.ApproveBatchResponse> {
    const request = { batchId: seen.id, digest: seen.digest, except: options.reject, note: options.note };
    return change(this.#with(options), api.APPROVE_BATCH, request);
  }

  /** Rejects the members that await approval. */
  async rejectBatch(seen: Seen, options: intents.NoteOptions = {}): Promise<api.RejectBatchResponse> {
    return change(this.#with(options), api.REJECT_BATCH, { batchId: seen.id, digest: seen.digest, note: options.note });
  }

  /** Lets no further member start. What has been sent runs to its end, and waitBatch gives the outcome. */
  async cancelBatch(batchId: string, options: intents.NoteOptions = {}): Promise<Batch> {
    return batchIn(await change(this.#with(options), api.CANCEL_BATCH, { batchId, note: options.note }));
  }

  /** Returns a batch in whatever state it is, with all its members. */
  async getBatch(batchId: string, options: batches.GetBatchOptions = {}): Promise<Batch> {
    return batches.get(this.#with(options), batchId, options.states);
  }

  /** Follows a batch as wait follows an intent, and ends as executeBatch would. */
  async waitBatch(batchId: string, options: following.WaitOptions = {}): Promise<Batch> {
    return throwForState(await batches.lastState(this.#with(options), batchId, options.timeoutMs));
  }

  /**
   * Gives a narrower grant to a new sub-agent, whose token is in the response, or to a principal that exists.
   *
   * A second request would make a second grant, so it is not repeated once it may have arrived, and throws Unknown.
   */
  async delegate(parent: string, { signal, ...options }: grants.DelegateOptions): Promise<api.DelegateResponse> {
    return grants.delegate(this.#with({ signal }), parent, options);
  }

  /** Ends a grant, and all that was delegated from it. */
  async revokeGrant(grant: string, options: CallOptions & { reason?: string } = {}): Promise<void> {
    await change(this.#with(options), api.REVOKE_GRANT, { grant, reason: options.reason });
  }

  /** Starts a run about a subject, and returns its id. The same key always gives the same run. */
  async openRun(topology: string, subject: string, options: runs.OpenRunOptions): Promise<string> {
    const request = { topology, subject, idempotencyKey: options.key, without: options.without };
    const response = await change(this.#with(options), api.OPEN_RUN, request);
    return response.run;
  }

  /** Ends a run and its evidence. It returns the state, which is CANCELLED unless the run had failed or was halted. */
  async cancelRun(run: string, options: CallOptions & { reason?: string } = {}): Promise<api.RunState> {
    const response = await change(this.#with(options), api.CANCEL_RUN, { run, reason: options.reason });
    return response.state;
  }

  /** Leases the caller's oldest ready task, in any run of a topology, or gives undefined after waitMs. */
  async claimTask(topology: string, options: ClaimOptions = {}): Promise<Task | undefined> {
    const connection = this.#with(options);
    const claimed = await claim(connection, topology, options);
    return claimed && new Task(connection, claimed);
  }

  /**
   * Claims one task after another until `stop` aborts, and calls the handler with each.
   *
   * It keeps the lease alive meanwhile, and aborts `task.signal` if that is lost. It waits out restarts of Remit and
   * freezes. It throws a refusal of the claim, or an error of the handler's own, whose task it releases.
   */
  async work(topology: string, handler: Handler, options: WorkOptions = {}): Promise<void> {
    return work(this.#with({ signal: options.stop }), topology, handler, options);
  }

  /**
   * Waits until a task's inputs are in.
   *
   * It throws NoWork if they never will be, and Refused with the reason RUN_CLOSED if the run ends first.
   */
  async gather(run: string, task: string, options: runs.GatherOptions = {}): Promise<runs.Inputs> {
    return runs.gather(this.#with(options), run, task, options.slot);
  }

  /** Sends a task's result. */
  async send(run: string, task: string, options: runs.SendOptions): Promise<api.SendResponse> {
    const { summary, body, outcome, cost } = options;
    return this.sendItems(run, task, [{ summary, body, outcome, cost }], options);
  }

  /**
   * Hands out slots, or asks for revisions.
   *
   * The key comes from what is sent, so an agent that starts over and sends the same gets the first answer.
   */
  async sendItems(
    run: string,
    task: string,
    items: Iterable<api.ItemInit>,
    options: runs.SendItemsOptions = {},
  ): Promise<api.SendResponse> {
    return runs.send(this.#with(options), { run, task, basis: options.basis, items: [...items] }, options.lease);
  }

  /** Reads what has reached the caller after a cursor. */
  async receive(run: string, options: runs.ReceiveOptions = {}): Promise<api.ReceiveResponse> {
    return runs.receive(this.#with(options), run, options);
  }

  /** Wakes a route that names the caller. */
  async activate(run: string, route: string, options: CallOptions & { reason?: string } = {}): Promise<void> {
    await change(this.#with(options), api.ACTIVATE_ROUTE, { run, route, reason: options.reason });
  }

  /** Says where a run stands. */
  async getRun(run: string, options: CallOptions = {}): Promise<api.GetRunResponse> {
    return ask(this.#with(options), api.GET_RUN, { run });
  }

  /** Reads a message with its body. */
  async artefact(handle: string, options: CallOptions = {}): Promise<api.GetArtefactResponse> {
    return ask(this.#with(options), api.GET_ARTEFACT, { handle });
  }

  /** Makes a tool of each action that the caller may propose. */
  async tools(options: ToolsOptions = {}): Promise<Tool[]> {
    return listTools(this.#with(options), options);
  }

  /** Has a model's call decided, and sends nothing until callTool, even if people approve it. */
  async proposeTool(tool: Tool, args: unknown, options: ProposeToolOptions): Promise<Report> {
    return answerCall({ ...options, connection: this.#with(options), tool, execute: false }, args);
  }

  /**
   * Carries out a model's call. Whatever becomes of it is in the report, and is not thrown.
   *
   * `args` is an object, or better the model's own JSON text, in which no digit has been lost. Remit sends a
   * call that needs approval as soon as people agree, unless `hold` is set.
   */
  async callTool(tool: Tool, args: unknown, options: CallToolOptions): Promise<Report> {
    return answerCall({ ...options, connection: this.#with(options), tool, execute: tool.executable }, args);
  }

  /** Calls any method of `api`. It is repeated only while no try can have been acted on. */
  async call<Request extends object, Response>(
    method: Method<Request, Response>,
    request: NoInfer<Request>,
    options: CallOptions = {},
  ): Promise<Response> {
    return call(this.#with(options), method, request);
  }

  /** Reads any stream of `api` to its end. One that breaks throws Unknown, and is not opened again. */
  stream<Request extends object, Response>(
    method: Stream<Request, Response>,
    request: NoInfer<Request>,
    options: CallOptions = {},
  ): AsyncGenerator<Response, void> {
    return stream(this.#with(options), method, request);
  }

  #with({ signal }: CallOptions): Connection {
    return { ...this.#connection, signal };
  }
}
