// Installs the package outside the checkout, as a user would.

import assert from "node:assert/strict";
import { cp, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { pathToFileURL } from "node:url";

import { PACKAGE, REPOSITORY, run, TSC } from "./support.js";

const PROGRAM = `
import type { State } from "remit-client";
import { DevServer } from "remit-client/testing";

await using dev = await DevServer.start();
const params = { invoice: "1", from: "ops", to: "acme", cents: 4200n };
const intent = await dev.client("payer").execute("payment.send", params, { key: "1", purpose: "invoices" });
const state: State = intent.state;
console.log(state);

// @ts-expect-error A key is required.
export const careless = () => dev.client("payer").execute("payment.send", params, {});
`;

const scratch = await mkdtemp(join(tmpdir(), "remit-package-"));

async function installAndUse(source: string, dist: string): Promise<void> {
  const app = await mkdtemp(join(scratch, "app-"));
  await writeFile(join(app, "package.json"), '{"type": "module"}');
  await run(app, ["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", source]);
  const installed = await readdir(join(app, "node_modules"));
  assert.deepEqual(
    installed.filter((name) => !/^[.@]/.test(name)),
    ["remit-client"],
  );
  // So what the other tests show of the adapters holds for this copy too.
  assert.deepEqual(await contents(join(app, "node_modules/remit-client", dist)), await contents(join(PACKAGE, "dist")));

  await writeFile(join(app, "main.ts"), PROGRAM);
  const flags = "--strict --skipLibCheck --module nodenext --target es2022 --lib es2022 --types node".split(" ");
  await run(app, [process.execPath, TSC, ...flags, "--typeRoots", join(PACKAGE, "node_modules/@types"), "main.ts"]);
  assert.equal(await run(app, [process.execPath, "main.js"]), "SUCCEEDED\n");
}

async function contents(folder: string): Promise<string[]> {
  const names = await readdir(folder);
  return Promise.all(names.sort().map((name) => readFile(join(folder, name), "utf8")));
}

/** Commits the package's files as they now are, since the checkout may be shallow or have changes. */
async function commitCopy(): Promise<string> {
  const copy = await mkdtemp(join(scratch, "repository-"));
  const paths = ["package.json", ".gitignore", "client/typescript"];
  const listed = await run(REPOSITORY, ["git", "ls-files", "--cached", "--others", "--exclude-standard", ...paths]);
  for (const file of listed.trim().split("\n")) {
    await cp(join(REPOSITORY, file), join(copy, file));
  }
  const git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await run(copy, [...git, "init"]);
  await run(copy, [...git, "add", "."]);
  await run(copy, [...git, "commit", "--message", "Copy"]);
  return copy;
}

async function manifest(folder: string): Promise<Record<string, unknown>> {
  return JSON.parse(await readFile(join(folder, "package.json"), "utf8")) as Record<string, unknown>;
}

describe("the package", { concurrency: 2 }, () => {
  after(() => rm(scratch, { recursive: true }));

  test("installs from its packed file", async () => {
    // It is built already, and other tests are reading it.
    const file = await run(PACKAGE, ["npm", "pack", "--ignore-scripts", "--pack-destination", scratch]);
    await installAndUse(join(scratch, file.trim()), "dist");
  });

  test("installs from a git URL", async () => {
    await installAndUse(`git+${pathToFileURL(await commitCopy()).href}`, "client/typescript/dist");
  });

  test("is described alike at the repository's root", async () => {
    const root = await manifest(REPOSITORY);
    const own = await manifest(PACKAGE);
    for (const field of ["name", "version", "engines", "dependencies", "peerDependencies", "peerDependenciesMeta"]) {
      assert.deepEqual(root[field], own[field], field);
    }
    assert.equal(
      JSON.stringify(root.exports),
      JSON.stringify(own.exports).replaceAll("./dist", "./client/typescript/dist"),
    );
  });

  test("names no registry in its lock file", async () => {
    assert.doesNotMatch(await readFile(join(PACKAGE, "package-lock.json"), "utf8"), /"resolved"/);
  });
});
