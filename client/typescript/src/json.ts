// JSON in which nothing changes on the way.
//
// Params travel as doubles, so a number goes out only if the double's shortest digits are its own.
// JSON.stringify would write NaN as null and a Map as {}, and JSON.parse would round and keep the last of two keys.

export type JsonValue = null | boolean | number | string | JsonValue[] | JsonObject;

export interface JsonObject {
  [key: string]: JsonValue;
}

/** A plain object of JSON values, bigints and decimals, or the text of a JSON object. */
export type Params = object | string;

// Twice what Remit takes, which also ends a value that contains itself.
const DEEPEST = 64;
const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
// Commas and colons are skipped, since the text is known to be JSON.
const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s"{}[\],:]+/g;

interface Decimal {
  toFixed(): string;
  toString(): string;
}

/** A value that JSON, or a double, cannot carry as it is. */
export class NotExact extends Error {
  constructor(
    readonly field: string,
    readonly problem: string,
  ) {
    super(`${field} ${problem}`);
  }
}

/** Gives params as JSON.stringify can write them, or throws NotExact. */
export function exactObject(params: unknown, field: string): JsonObject {
  const value = typeof params === "string" ? parse(params, field) : exact(params, field);
  if (!isPlainObject(value)) {
    throw new NotExact(field, 'must be a JSON object, such as {"cents": 100}');
  }
  return value;
}

/** Gives a copy of a value that JSON.stringify can write, or throws NotExact. */
export function exact(value: unknown, field: string, depth = 0): JsonValue {
  checkDepth(depth, field);
  if (value === null || typeof value === "boolean") {
    return value;
  }
  if (typeof value === "string") {
    return unicodeText(value, field);
  }
  if (typeof value === "number" || typeof value === "bigint") {
    return exactNumber(String(value), field);
  }
  if (isDecimal(value)) {
    return exactNumber(value.toString(), field);
  }
  if (Array.isArray(value)) {
    // Unlike map, Array.from visits holes.
    return Array.from(value, (item, i) => exact(item, `${field}[${i}]`, depth + 1));
  }
  if (isPlainObject(value)) {
    const given = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(
      given.map(([key, item]) => [unicodeText(key, field), exact(item, `${field}.${key}`, depth + 1)]),
    );
  }
  throw new NotExact(field, `has the type ${typeName(value)}, which JSON lacks; convert it`);
}

/** Refuses half of a surrogate pair, which would arrive as another character or not at all. */
export function unicodeText(text: string, field: string): string {
  if (/\p{Surrogate}/u.test(text)) {
    throw new NotExact(field, "is not Unicode text; encode binary data, for example in base64");
  }
  return text;
}

/** Gives a number's digits without its sign, point, exponent and outer zeros. */
export function significantDigits(number: string): string {
  const digits = number.replace(/e.*/i, "").replace(/\D/g, "");
  return /[1-9](\d*[1-9])?/.exec(digits)?.[0] ?? "";
}

/** Reports whether a value is an object of no class, from this realm or from another such as a test runner's. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) {
    return false;
  }
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function typeName(value: unknown): string {
  if (value === null) {
    return "null";
  }
  return typeof value === "object" ? (value.constructor?.name ?? "object") : typeof value;
}

/** Recognises the numbers of decimal.js, big.js, bignumber.js and their like. */
function isDecimal(value: unknown): value is Decimal {
  return typeof value === "object" && value !== null && "toFixed" in value && typeof value.toFixed === "function";
}

function exactNumber(text: string, field: string): number {
  if (!NUMBER.test(text)) {
    throw new NotExact(field, `is ${text}, which JSON lacks`);
  }
  const double = Number(text);
  if (Math.abs(double) > Number.MAX_SAFE_INTEGER) {
    throw new NotExact(field, "is 2^53 or more, and would lose digits; send it as a string");
  }
  if (significantDigits(String(double)) !== significantDigits(text)) {
    throw new NotExact(field, `would be rounded to ${double}; send it as a string`);
  }
  return double;
}

function checkDepth(depth: number, field: string): void {
  if (depth > DEEPEST) {
    throw new NotExact(field, "is nested too deeply");
  }
}

function parse(text: string, field: string): JsonValue {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new NotExact(field, `is not JSON: ${String(error)}`);
  }
  const tokens = text.match(TOKENS) ?? [];
  return takeValue(tokens.reverse(), field, 0);
}

/** Takes one value off a stack of tokens. */
function takeValue(tokens: string[], field: string, depth: number): JsonValue {
  checkDepth(depth, field);
  const token = tokens.pop() ?? "";
  if (token === "[") {
    return takeItems(tokens, field, depth);
  }
  if (token === "{") {
    return takeMembers(tokens, field, depth);
  }
  return NUMBER.test(token) ? exactNumber(token, field) : exact(JSON.parse(token), field);
}

function takeItems(tokens: string[], field: string, depth: number): JsonValue[] {
  const items: JsonValue[] = [];
  while (tokens.at(-1) !== "]") {
    items.push(takeValue(tokens, `${field}[${items.length}]`, depth + 1));
  }
  tokens.pop();
  return items;
}

function takeMembers(tokens: string[], field: string, depth: number): JsonObject {
  const members = new Map<string, JsonValue>();
  while (tokens.at(-1) !== "}") {
    const key = takeValue(tokens, field, depth) as string;
    if (members.has(key)) {
      throw new NotExact(`${field}.${key}`, "is given twice; keep one");
    }
    members.set(key, takeValue(tokens, `${field}.${key}`, depth + 1));
  }
  tokens.pop();
  return Object.fromEntries(members);
}
