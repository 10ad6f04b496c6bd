import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

import { BaseChatModel, type BindToolsInput } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";

import type { Transcript } from "./script.js";

/** Calls payment_send under new ids, then notes the results and stops. */
export class ScriptedModel extends BaseChatModel {
  constructor(
    private readonly calls: object[],
    private readonly told: Transcript["told"] = [],
  ) {
    super({});
  }

  _llmType(): string {
    return "scripted";
  }

  override bindTools(tools: BindToolsInput[]): this {
    assert(tools.some((tool) => "name" in tool && tool.name === "payment_send"));
    return this;
  }

  _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const latest = messages.slice(messages.findLastIndex((message) => !ToolMessage.isInstance(message)) + 1);
    const results = latest.filter((message) => ToolMessage.isInstance(message));
    this.told.push(...results.map((result) => ({ text: result.text, failed: result.status === "error" })));
    const calls = results.length > 0 ? [] : this.calls;
    const tool_calls = calls.map((args) => ({ id: randomUUID(), name: "payment_send", args }));
    return Promise.resolve({ generations: [{ text: "", message: new AIMessage({ content: "", tool_calls }) }] });
  }
}
