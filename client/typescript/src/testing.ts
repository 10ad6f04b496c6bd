/// <reference lib="esnext.disposable" preserve="true" />

// A real Remit for your own tests.
//
//     await using dev = await DevServer.start({ bundle: "bundle" });
//     const intent = await dev.client("payer").execute(...);

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";

import { Client } from "./client.js";
import type { ClientOptions } from "./connection.js";

const STOP_MS = 40_000;

export interface DevServerOptions {
  /** The bundle's folder. Without one it serves the demo's, with the toy bank. */
  bundle?: string | undefined;
  /** More variables, for the bundle to read. */
  env?: Readonly<Record<string, string>> | undefined;
  /** More flags. */
  args?: readonly string[] | undefined;
  /** The program. By default it is the one that REMIT_BINARY names, or remit on the PATH. */
  binary?: string | undefined;
  /** How long it may take to start. The default is two minutes. */
  timeoutMs?: number | undefined;
}

interface Announcement {
  http: string;
  bank: string;
  tokens: string;
}

/** `remit dev` on free ports, with a database of its own that goes when it stops. */
export class DevServer implements AsyncDisposable {
  /** The URL of its HTTP port. */
  readonly url: string;
  /** The URL of the toy bank, if it has one. Its books are at /payments. */
  readonly bankUrl: string;
  /** A token for each principal of the bundle. */
  readonly tokens: Readonly<Record<string, string>>;
  readonly #process: DevProcess;

  private constructor(process: DevProcess, announced: Announcement, tokens: Record<string, string>) {
    this.#process = process;
    this.url = `http://${announced.http}`;
    this.bankUrl = announced.bank;
    this.tokens = tokens;
  }

  /** Starts it, and returns once it is ready. */
  static async start(options: DevServerOptions = {}): Promise<DevServer> {
    const process = new DevProcess(await mkdtemp(join(tmpdir(), "remit-")), options);
    try {
      const announced = JSON.parse(await process.firstLine(options.timeoutMs ?? 120_000)) as Announcement;
      const tokens = JSON.parse(await readFile(announced.tokens, "utf8")) as Record<string, string>;
      return new DevServer(process, announced, tokens);
    } catch (error) {
      await process.stop();
      throw error;
    }
  }

  /** Gives a client of a principal. */
  client(principal: string, options: Omit<ClientOptions, "token"> = {}): Client {
    if (!Object.hasOwn(this.tokens, principal)) {
      const known = Object.keys(this.tokens).sort().join(", ");
      throw new RangeError(`the bundle has no principal "${principal}"; it has ${known}`);
    }
    return new Client(this.url, { ...options, token: this.tokens[principal] });
  }

  /** Gives what the server has logged so far. */
  log(): string {
    return this.#process.log;
  }

  /** Stops the server, and deletes its data. */
  close(): Promise<void> {
    return this.#process.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

class DevProcess {
  log = "";
  readonly #data: string;
  readonly #child: ChildProcessByStdio<null, Readable, Readable>;
  readonly #ended: Promise<unknown>;
  readonly #terminate = () => void this.#child.kill();

  constructor(data: string, options: DevServerOptions) {
    const binary = options.binary || process.env.REMIT_BINARY || "remit";
    const args = ["dev", "--json", "--data", data, "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"];
    args.push(...(options.args ?? []));
    if (options.bundle !== undefined) {
      args.push(resolve(options.bundle));
    }
    // The variables of a real installation must not configure this one.
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("REMIT_"));
    const env = { ...Object.fromEntries(inherited), ...options.env };
    this.#data = data;
    this.#child = spawn(binary, args, { env, stdio: ["ignore", "pipe", "pipe"] });
    this.#child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.log += text;
    });
    this.#child.on("error", (error) => {
      this.log += `${error.message}; build it with \`go install ./cmd/remit\`, or set REMIT_BINARY\n`;
    });
    this.#ended = new Promise((resolve) => this.#child.once("close", resolve));
    // A test that ends without closing it must not leave a server behind.
    process.once("exit", this.#terminate);
  }

  /** Gives the line with which the server says that it is ready. */
  firstLine(timeoutMs: number): Promise<string> {
    let timer: NodeJS.Timeout;
    const line = new Promise<string>((resolve, reject) => {
      const fail = (problem: string) => reject(new Error(`remit dev ${problem}:\n${this.log}`));
      timer = setTimeout(fail, timeoutMs, `was not ready after ${timeoutMs} ms`);
      // It goes on reading, since a full pipe would stop the server.
      createInterface(this.#child.stdout).once("line", resolve);
      void this.#ended.then(() => fail("did not start"));
    });
    return line.finally(() => clearTimeout(timer));
  }

  async stop(): Promise<void> {
    process.off("exit", this.#terminate);
    this.#terminate();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), STOP_MS);
    await this.#ended;
    clearTimeout(timer);
    await rm(this.#data, { recursive: true, force: true });
  }
}
