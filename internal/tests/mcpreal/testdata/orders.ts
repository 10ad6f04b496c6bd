// Carries out a test's orders with one SDK's client. Each order is a line of JSON on standard input,
// and gets one line in reply. client.py does the same for Python.
import { createInterface } from "node:readline";

export interface Endpoint {
  url?: string;
  token?: string;
  command: string;
  args: string[];
  env?: Record<string, string>;
}

export interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

export interface Progress {
  progress: number;
  total?: number;
}

/** What the clients of both SDKs can do. */
export interface Connection {
  revision: string | undefined;
  listTools(): Promise<unknown[]>;
  callTool(call: Call, onprogress?: (progress: Progress) => void): Promise<unknown>;
  close(): Promise<void>;
}

type Order = { connect: Endpoint } | { call: Call; progress: boolean };

export async function obey(connect: (endpoint: Endpoint) => Promise<Connection>): Promise<void> {
  let connection: Connection | undefined;

  async function carryOut(order: Order): Promise<object> {
    if ("connect" in order) {
      await connection?.close();
      connection = await connect(order.connect);
      return { revision: connection.revision, tools: await connection.listTools() };
    }
    if (connection === undefined) {
      throw new Error("not connected");
    }
    const progress: Progress[] = [];
    const onprogress = (step: Progress): void => void progress.push(step);
    const result = await connection.callTool(order.call, order.progress ? onprogress : undefined);
    return { result, progress };
  }

  for await (const line of createInterface({ input: process.stdin })) {
    const reply = await carryOut(JSON.parse(line) as Order).catch((error: unknown) => ({ error: String(error) }));
    console.log(JSON.stringify(reply));
  }
  await connection?.close();
}
