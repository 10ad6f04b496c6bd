import { randomUUID } from "node:crypto";

import { type LanguageModel, simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";

import type { Transcript } from "./script.js";

type Prompt = Parameters<MockLanguageModelV4["doGenerate"]>[0]["prompt"];

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** Calls payment_send under new ids, then notes the results and stops. */
export function scriptedModel(calls: object[], told: Transcript["told"] = []): LanguageModel {
  function respond(prompt: Prompt) {
    const last = prompt.at(-1);
    if (last?.role !== "tool") {
      const call = { type: "tool-call", toolName: "payment_send" } as const;
      const content = calls.map((args) => ({ ...call, toolCallId: randomUUID(), input: JSON.stringify(args) }));
      return { content, finishReason: { unified: "tool-calls", raw: undefined } } as const;
    }
    for (const { output } of last.content.filter((part) => part.type === "tool-result")) {
      told.push({ text: output.type === "text" ? output.value : output.type, failed: output.type !== "text" });
    }
    return { content: [], finishReason: { unified: "stop", raw: undefined } } as const;
  }

  return new MockLanguageModelV4({
    doGenerate({ prompt }) {
      const { content, finishReason } = respond(prompt);
      return Promise.resolve({ content: [...content], finishReason, usage, warnings: [] });
    },
    doStream({ prompt }) {
      const { content, finishReason } = respond(prompt);
      const chunks = [...content, { type: "finish", finishReason, usage } as const];
      return Promise.resolve({ stream: simulateReadableStream({ chunks }) });
    },
  });
}
