// What a test asks of an agent's process, and what it hears back.

import { writeSync } from "node:fs";

import { Client } from "remit-client";

export interface Script {
  url: string;
  token: string;
  job?: string;
  /** The file that holds the agent's state between processes. */
  store: string;
  /** The arguments with which the model calls payment_send, all at once. */
  calls?: object[];
  /** Goes on from the stored state, with this answer to every pause, or with none. */
  resume?: boolean | null;
  kill?: "after the effect" | "while it waits";
  /** Loses every reply from this method. */
  lose?: "Execute";
  /** Has a hook of the framework throw once the tool has returned. */
  faultyHook?: boolean;
  /** Uses streamText, or a graph with no checkpointer. */
  variant?: "streaming" | "forgetful";
}

export interface Transcript {
  /** The tool results that the model was given. */
  told: { text: string; failed: boolean }[];
  /** The ids of the intents for which the agent has paused. */
  paused: string[];
}

export const script = JSON.parse(process.argv[2] ?? "") as Script;
export const transcript: Transcript = { told: [], paused: [] };

export const client = new Client(script.url, {
  token: script.token,
  retryForMs: 0,
  async fetch(url, init) {
    const response = await fetch(url, init);
    if (script.kill === "after the effect" && url.endsWith("/Execute")) {
      finish();
    }
    if (script.lose && url.endsWith(`/${script.lose}`)) {
      await response.arrayBuffer();
      throw new Error("the reply was lost");
    }
    return response;
  },
});

export function finish(): void {
  writeSync(1, JSON.stringify(transcript));
  if (script.kill) {
    process.kill(process.pid, "SIGKILL");
  }
}
