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
  const params = new Map(Object.entries(exactArguments(given)));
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

function exactArguments(given: unknown): JsonObject {
  try {
    const params = exactObject(given === "" ? {} : (given ?? {}), "params");
    refuseRounded(given);
    return params;
  } catch (error) {
    throw error instanceof NotExact ? badArguments(error.message) : error;
  }
}

/** Refuses a fraction whose digits may not be those that the model wrote. */
function refuseRounded(value: unknown): void {
  if (Array.isArray(value) || isPlainObject(value)) {
    Object.values(value).forEach(refuseRounded);
  }
  if (typeof value === "number" && !Number.isInteger(value) && significantDigits(String(value)).length > SURE_DIGITS) {
    throw badArguments(
      `${value} may have been rounded; give at most ${SURE_DIGITS} digits, or a string if the schema allows`,
    );
  }
}

function takeText(params: Map<string, unknown>, name: string): string {
  const value = params.get(name) ?? "";
  if (typeof value !== "string") {
    throw badArguments(`${name} must be a string`);
  }
  params.delete(name);
  return value;
}
