// An agent on the AI SDK, which plays one script.

import { readFileSync, writeFileSync } from "node:fs";

import { generateText, isStepCount, type ModelMessage, streamText } from "ai";
import { remitTools } from "remit-client/ai";

import { scriptedModel } from "./ai-model.js";
import { client, finish, script, transcript } from "./script.js";

interface Stored {
  messages: ModelMessage[];
  approvalIds: string[];
}

function resumed(approved: boolean): ModelMessage[] {
  const { messages, approvalIds } = JSON.parse(readFileSync(script.store, "utf8")) as Stored;
  const content = approvalIds.map((approvalId) => ({ type: "tool-approval-response", approvalId, approved }) as const);
  return [...messages, { role: "tool", content }];
}

const messages: ModelMessage[] =
  script.resume === undefined ? [{ role: "user", content: "Pay." }] : resumed(script.resume === true);
const settings = {
  ...(await remitTools(client, { job: script.job as string })),
  model: scriptedModel(script.calls ?? [], transcript.told),
  messages,
  stopWhen: isStepCount(3),
  telemetry: { isEnabled: false },
  onToolExecutionEnd() {
    if (script.faultyHook) {
      throw new Error("the hook failed");
    }
  },
};
const result = script.variant === "streaming" ? streamText(settings) : await generateText(settings);

const requests = (await result.content).filter((part) => part.type === "tool-approval-request");
const stored: Stored = {
  messages: [...messages, ...(await result.responseMessages)],
  approvalIds: requests.map((request) => request.approvalId),
};
writeFileSync(script.store, JSON.stringify(stored));
transcript.paused = requests.map((request) => request.reason?.split("/").at(-1) ?? "");
finish();
