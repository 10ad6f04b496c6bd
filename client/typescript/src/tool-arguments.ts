// Reading the arguments of a model's call.

import { Refused } from "./errors.js";
import { exactObject, isPlainObject, type JsonObject, NotExact, significantDigits } from "./json.js";
import type { Tool } from "./tools.js";

// A double holds any decimal of this many digits, so a longer one may have been rounded when it was parsed.
const SURE_DIGITS = 15;

export interface Arguments {
  readonly params: JsonObject;
  readonly note: string;
  /** The intent that the model asks to follow with another, or "". */
  readonly again: string;
}

/** Parts the action's params from Remit's own arguments, or throws Refused. */
export function readArguments(tool: Tool, given: unknown): Arguments {
  const params = new Map(Object.entries(exactArguments(tool, given)));
  const note = takeText(params, tool.noteArgument);
  const again = takeText(params, tool.againArgument);
  for (const [name, value] of params) {
    // A model in strict mode writes null for a param that it leaves out.
    if (value === null && tool.takesNoNull(name)) {
      params.delete(name);
    }
  }
  for (const [argument, param] of Object.entries(tool.form.renamed)) {
    const value = params.get(argument);
    if (value === undefined) {
      continue;
    }
    if (params.has(param)) {
      throw badArguments(`${argument} and "${param}" are the same argument; give only one`);
    }
    params.delete(argument);
    params.set(param, value);
  }
  return { params: Object.fromEntries(params), note, again };
}

export function badArguments(message: string): Refused {
  return new Refused(message, { reason: "INVALID_PARAMS" });
}

function exactArguments(tool: Tool, given: unknown): JsonObject {
  try {
    const params = exactObject(given === "" ? {} : (given ?? {}), "params");
    refuseRounded(given, tool.form.schema);
    return params;
  } catch (error) {
    throw error instanceof NotExact ? badArguments(error.message) : error;
  }
}

/** Refuses a parsed number whose digits may not be those that the model wrote. */
function refuseRounded(value: unknown, schema: unknown): void {
  const { type, properties, items, prefixItems } = isPlainObject(schema) ? schema : {};
  if (Array.isArray(value)) {
    value.forEach((item) => refuseRounded(item, prefixItems ? undefined : items));
  }
  if (isPlainObject(value)) {
    for (const [name, member] of Object.entries(value)) {
      refuseRounded(member, isPlainObject(properties) ? properties[name] : undefined);
    }
  }
  if (typeof value === "number" && mayBeRounded(value, [type].flat())) {
    throw badArguments(
      `${value} may have been rounded; give at most ${SURE_DIGITS} digits, or a string if the schema allows`,
    );
  }
}

function mayBeRounded(value: number, types: unknown[]): boolean {
  // Parsing changes no safe integer, but makes one of a long fraction. Only the schema tells which was written.
  if (Number.isSafeInteger(value) && types.includes("integer") && !types.includes("number")) {
    return false;
  }
  // Zeros at the end of a long whole number count, since rounding can have made them.
  return Math.abs(value) >= 10 ** SURE_DIGITS || significantDigits(String(value)).length > SURE_DIGITS;
}

function takeText(params: Map<string, unknown>, name: string): string {
  const value = params.get(name) ?? "";
  if (typeof value !== "string") {
    throw badArguments(`${name} must be a string`);
  }
  params.delete(name);
  return value;
}
