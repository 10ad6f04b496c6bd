// Makes the calls of the table that all clients share, which is in internal/tests/contract.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";

import { Client, Outcome, type Proposal, Refused, RemitError, type Seen } from "remit-client";

import { writeMessage } from "../dist/codec.js";

/** The arguments of all commands together. Each has only some. */
interface Given extends Proposal, Seen {
  key: string;
  ids: string[];
  members: Proposal[];
  reject: string[];
  parent: string;
  new: string;
  ttl: number;
  maxAmount: Record<string, number>;
  topology: string;
  subject: string;
  run: string;
  task: string;
  tasks: string[];
  leaseFor: number;
  wait?: number;
}

interface Command {
  addr: string;
  token: string;
  retryFor: number;
  do: string;
  with: Given;
}

async function perform(client: Client, name: string, given: Given): Promise<unknown> {
  switch (name) {
    case "execute":
      return writeMessage("Intent", await client.execute(given.action, given.params, given));
    case "execute-id":
      return writeMessage("Intent", await client.executeId(given.id));
    case "propose":
      return writeMessage("Intent", await client.propose(given.action, given.params, given));
    case "preview":
      return writeMessage("PreviewResponse", await client.preview(given.action, given.params));
    case "approve":
      return writeMessage("Intent", await client.approve(given));
    case "cancel":
      return writeMessage("Intent", await client.cancel(given.id));
    case "get":
      return writeMessage("Intent", await client.get(given.id));
    case "wait":
      return writeMessage("Intent", await client.wait(given.id));
    case "watch":
      return watch(client, given.ids);
    case "execute-batch":
      return writeMessage("Batch", await client.executeBatch(given.members, given));
    case "execute-batch-id":
      return writeMessage("Batch", await client.executeBatchId(given.id));
    case "propose-batch":
      return writeMessage("Batch", await client.proposeBatch(given.members, given));
    case "preview-batch":
      return writeMessage("PreviewBatchResponse", await client.previewBatch(given.members, given));
    case "approve-batch":
      return writeMessage("ApproveBatchResponse", await client.approveBatch(given, given));
    case "cancel-batch":
      return writeMessage("Batch", await client.cancelBatch(given.id));
    case "get-batch":
      return writeMessage("Batch", await client.getBatch(given.id));
    case "wait-batch":
      return writeMessage("Batch", await client.waitBatch(given.id));
    case "delegate": {
      const options = { newPrincipal: given.new, ttlMs: given.ttl * 1000, maxAmount: given.maxAmount };
      return writeMessage("DelegateResponse", await client.delegate(given.parent, options));
    }
    case "open-run":
      return { run: await client.openRun(given.topology, given.subject, given) };
    case "gather": {
      const inputs = await client.gather(given.run, given.task);
      return { handle: inputs.handle, evidence: inputs.evidence(...given.tasks) };
    }
    case "send":
      return writeMessage("SendResponse", await client.send(given.run, given.task, { ...given, signal: undefined }));
    case "claim-task": {
      const options = { leaseMs: given.leaseFor * 1000, waitMs: (given.wait ?? 0) * 1000 };
      const task = await client.claimTask(given.topology, options);
      return { run: task?.run ?? "", task: task?.name ?? "", lease: task?.lease ?? "" };
    }
    case "cancel-run":
      return { state: `RUN_STATE_${await client.cancelRun(given.run)}` };
    case "get-run":
      return writeMessage("GetRunResponse", await client.getRun(given.run));
  }
  throw new Error(`there is no command ${name}`);
}

async function watch(client: Client, ids: string[]): Promise<unknown> {
  const seen = new Set<string>();
  const states = new Map(ids.map((id) => [id, new Array<string>()]));
  for await (const intent of client.watch(ids)) {
    assert(!seen.has(JSON.stringify(intent)), `${intent.id} came twice`);
    seen.add(JSON.stringify(intent));
    states.get(intent.id)?.push(`STATE_${intent.state}`);
  }
  return Array.from(states.values(), (passed) => ({ first: passed[0], last: passed.at(-1) }));
}

function subjectOf({ intent, batch }: Outcome): unknown {
  return intent ? writeMessage("Intent", intent) : batch && writeMessage("Batch", batch);
}

async function run(command: Command): Promise<unknown> {
  const client = new Client(`http://${command.addr}`, { token: command.token, retryForMs: command.retryFor * 1000 });
  try {
    return { outcome: "ok", value: await perform(client, command.do, command.with) };
  } catch (error) {
    if (!(error instanceof RemitError)) {
      throw error;
    }
    return {
      outcome: error.name.replace(/\B[A-Z]/g, "-$&").toLowerCase(),
      message: error.message,
      ...(error instanceof Refused && { reason: error.reason, field: error.field }),
      ...(error instanceof Outcome && { value: subjectOf(error) }),
    };
  }
}

for await (const line of createInterface(process.stdin)) {
  console.log(JSON.stringify(await run(JSON.parse(line) as Command)));
}
