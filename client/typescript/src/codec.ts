// The JSON form of protobuf messages, for the types in api.ts.

import { Buffer } from "node:buffer";
import { inspect, types } from "node:util";

import { forms, prefixes } from "./api.js";
import { exact, exactObject, isPlainObject, NotExact, typeName, unicodeText } from "./json.js";
import type { JsonObject, JsonValue } from "./json.js";
import type { Milliseconds, Shape } from "./wire.js";

const INTEGER = /^-?\d+$/;
// What Remit leaves out of a reply, as it would have been written.
const ZEROS: Readonly<Record<string, JsonValue>> = { string: "", bool: false, bytes: "", int32: 0, int64: "0" };

/** Gives a message as it travels, or throws NotExact. */
export function writeMessage(name: string, message: object): JsonObject {
  const form = new Map(Object.entries(forms[name] ?? {}));
  const written: JsonObject = {};
  for (const [field, value] of Object.entries(message)) {
    const declared = form.get(field);
    if (!declared) {
      // A misspelt limit must not be taken for one that was left out.
      throw new NotExact(field, `is not a field of ${name}`);
    }
    if (value !== undefined) {
      written[field] = writeField(...declared, value, field);
    }
  }
  return written;
}

function writeField(kind: string, shape: Shape, value: unknown, field: string): JsonValue {
  if (shape === "one" || shape === "optional") {
    return write(kind, value, field);
  }
  if (shape === "list" && Array.isArray(value)) {
    return Array.from(value, (item, i) => write(kind, item, `${field}[${i}]`));
  }
  if (shape === "map" && isPlainObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [unicodeText(key, field), write(kind, item, `${field}.${key}`)]),
    );
  }
  const wanted = shape === "list" ? "an array" : "a plain object";
  throw new NotExact(field, `must be ${wanted}, and has the type ${typeName(value)}`);
}

function write(kind: string, value: unknown, field: string): JsonValue {
  if (kind === "object") {
    return exactObject(value, field);
  }
  if (kind === "array" || kind === "value") {
    return exact(value, field);
  }
  if (kind in forms && isPlainObject(value)) {
    return writeInner(kind, value, field);
  }
  const written = writeScalar(kind, value);
  if (written === undefined) {
    throw new NotExact(field, `must be a valid ${kind}, which this ${typeName(value)} is not`);
  }
  return exact(written, field);
}

function writeInner(name: string, message: object, field: string): JsonObject {
  try {
    return writeMessage(name, message);
  } catch (error) {
    // Remit too names one of many by its place, and a lone proposal not at all.
    if (error instanceof NotExact && field.endsWith("]")) {
      throw new NotExact(`${field}.${error.field}`, error.problem);
    }
    throw error;
  }
}

function writeScalar(kind: string, value: unknown): string | boolean | undefined {
  switch (kind) {
    case "string":
      return typeof value === "string" ? value : undefined;
    case "bool":
      return typeof value === "boolean" ? value : undefined;
    case "int32":
    case "int64":
      return isInteger(value) ? String(value) : undefined;
    case "bytes":
      return types.isUint8Array(value) ? Buffer.from(value).toString("base64") : undefined;
    case "timestamp":
      return writeTimestamp(value);
    case "duration":
      return typeof value === "number" && Number.isFinite(value) ? `${(value / 1000).toFixed(6)}s` : undefined;
  }
  return kind in prefixes && typeof value === "string" ? `${prefixes[kind]}${value}` : undefined;
}

function writeTimestamp(value: unknown): string | undefined {
  if (types.isDate(value) && !Number.isNaN(value.getTime())) {
    return value.toISOString();
  }
  return typeof value === "string" ? value : undefined;
}

function isInteger(value: unknown): value is string | number | bigint {
  return typeof value === "bigint" || Number.isSafeInteger(value) || (typeof value === "string" && INTEGER.test(value));
}

/** Reads a message, and ignores the fields that a later server has added. It throws if the value is not one. */
export function readMessage<Message>(name: string, value: unknown): Message {
  const given = asObject(value);
  const message: Record<string, unknown> = {};
  for (const [field, [kind, shape]] of Object.entries(forms[name] ?? {})) {
    const found = given[field] ?? undefined;
    if (found !== undefined || shape !== "optional") {
      message[field] = readField(kind, shape, found);
    }
  }
  if (message.token) {
    // It keeps a new token out of logs.
    Object.defineProperty(message, inspect.custom, { value: () => ({ ...message, token: "[hidden]" }) });
  }
  return message as Message;
}

function readField(kind: string, shape: Shape, value: unknown): unknown {
  switch (shape) {
    case "list":
      return asArray(value ?? []).map((item) => read(kind, item));
    case "map":
      return Object.fromEntries(Object.entries(asObject(value ?? {})).map(([key, item]) => [key, read(kind, item)]));
  }
  return read(kind, value ?? ZEROS[kind]);
}

function read(kind: string, value: unknown): unknown {
  switch (kind) {
    case "string":
    case "timestamp":
      return asString(value);
    case "bool":
      return typeof value === "boolean" ? value : mismatch(value, "a boolean");
    case "int32":
      return isInteger(value) ? Number(value) : mismatch(value, "an integer");
    case "int64":
      return isInteger(value) ? String(value) : mismatch(value, "an integer");
    case "bytes":
      return new Uint8Array(Buffer.from(asString(value), "base64"));
    case "duration":
      return readDuration(value);
    case "object":
      return asObject(value ?? {});
    case "array":
      return asArray(value ?? []);
    case "value":
      return value;
  }
  const prefix = prefixes[kind];
  return prefix === undefined ? readMessage(kind, value) : readEnum(prefix, value);
}

/** Reads any member, since a later server may have more. */
function readEnum(prefix: string, value: unknown): string {
  const name = typeof value === "number" ? String(value) : asString(value ?? "UNSPECIFIED");
  return name.startsWith(prefix) ? name.slice(prefix.length) : name;
}

/** Reads a duration such as "1.5s". */
export function readDuration(value: unknown): Milliseconds {
  const milliseconds = Number(asString(value).replace(/s$/, "e3"));
  return Number.isFinite(milliseconds) ? milliseconds : mismatch(value, "a duration");
}

export function asObject(value: unknown): Record<string, unknown> {
  return isPlainObject(value) ? value : mismatch(value, "an object");
}

export function asArray(value: unknown): unknown[] {
  return Array.isArray(value) ? value : mismatch(value, "an array");
}

function asString(value: unknown): string {
  return typeof value === "string" ? value : mismatch(value, "a string");
}

function mismatch(value: unknown, wanted: string): never {
  throw new TypeError(`found ${typeName(value)} in place of ${wanted}`);
}
