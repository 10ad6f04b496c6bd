// Compiles and runs every example in the README and the guide. A comment after console.log is what it prints.

import assert from "node:assert/strict";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { api } from "remit-client";
import { DevServer } from "remit-client/testing";

import { PACKAGE, REPOSITORY, run, TSC } from "./support.js";

const PAGES = [join(PACKAGE, "README.md"), join(REPOSITORY, "docs/guides/typescript.md")];
// Within the package, the examples can import it by its name.
const FOLDER = join(PACKAGE, "build/docs");

const MODELS = `
import { scriptedModel } from "../../test/ai-model.js";
import { ScriptedModel } from "../../test/langgraph-model.js";

const payment = { from: "ops", to: "acme", cents: 100 };
export const model = scriptedModel([{ ...payment, invoice: "1044" }]);
export const chatModel = new ScriptedModel([{ ...payment, invoice: "1045", cents: 90_000 }]);
`;

async function readExamples(): Promise<Map<string, string>> {
  const examples = new Map<string, string>();
  for (const page of PAGES) {
    const text = await readFile(page, "utf8");
    for (const [, name, code = ""] of text.matchAll(/(?:`([\w.-]+)\.ts`:\n\n)?```ts\n(.*?)```/gs)) {
      assert(name && !examples.has(name), `${page} has an example without a name of its own`);
      examples.set(name, code);
    }
  }
  return examples;
}

async function compile(sources: Map<string, string>): Promise<void> {
  await rm(FOLDER, { recursive: true, force: true });
  await mkdir(FOLDER);
  for (const [name, code] of sources) {
    await writeFile(join(FOLDER, `${name}.ts`), code);
  }
  const files = Array.from(sources.keys(), (name) => `${name}.ts`);
  const flags = "--strict --skipLibCheck --module nodenext --target es2023 --rootDir ../.. --outDir out".split(" ");
  await run(FOLDER, [process.execPath, TSC, ...flags, ...files]);
}

/** Approves the two intents that wait, as the examples ask for them. */
async function approve(dev: DevServer, signal: AbortSignal): Promise<void> {
  const request = { states: ["AWAITING_APPROVAL"] } as const;
  const approved = new Set<string>();
  for await (const { intent } of dev.client("approver-a").stream(api.WATCH_INTENTS, request, { signal })) {
    if (intent && !approved.has(intent.id)) {
      await dev.client("approver-a").approve(intent);
      await dev.client("approver-b").approve(intent);
      approved.add(intent.id);
    }
    if (approved.size === 2) {
      return;
    }
  }
}

test("the examples do what their pages say", async (t) => {
  const examples = await readExamples();
  await using dev = await DevServer.start();
  const approving = approve(dev, t.signal);
  await compile(new Map([...examples, ["models", MODELS]]));

  const { PATH, REMIT_BINARY } = process.env;
  const env = { PATH, REMIT_BINARY, REPOSITORY, REMIT_URL: dev.url, REMIT_TOKEN: dev.tokens.payer };
  for (const [name, code] of examples) {
    const output = await run(FOLDER, [process.execPath, `out/build/docs/${name}.js`], env);
    const shown = Array.from(code.matchAll(/console\.log.* \/\/ (.*\n)/g), ([, line]) => line);
    assert(output.startsWith(shown.join("")), `${name}.ts printed:\n${output}`);
  }
  await approving;

  const books = (await (await fetch(`${dev.bankUrl}/payments`)).json()) as { payments: { invoice: string }[] };
  assert.deepEqual(books.payments.map((payment) => payment.invoice).sort(), ["1042", "1043", "1044", "1045"]);
});
