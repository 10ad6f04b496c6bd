// Digests for idempotency keys. A change here would give work that is under way a second key.

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";

import type { JsonValue } from "./json.js";

/** Hashes a value, whatever the order of its keys, to the same digest as the Python client does. */
export function digest(value: JsonValue): string {
  return createHash("sha256").update(canonical(value)).digest("hex");
}

function canonical(value: JsonValue): string {
  if (Array.isArray(value)) {
    return `[${value.map(canonical).join(",")}]`;
  }
  if (typeof value === "object" && value !== null) {
    const members = Object.entries(value).sort(([a], [b]) => byCodePoint(a, b));
    return `{${members.map(([key, item]) => `${JSON.stringify(key)}:${canonical(item)}`).join(",")}}`;
  }
  if (typeof value === "number" && value !== 0 && Math.abs(value) < 1e-4) {
    // Python turns to exponents sooner, and gives them two digits.
    return value.toExponential().replace(/e-(\d)$/, "e-0$1");
  }
  return JSON.stringify(value);
}

function byCodePoint(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
