// Actions as a model's tools, in any framework.

import { type Action, LIST_ACTIONS, type ToolForm } from "./api.js";
import { ask } from "./calls.js";
import type { CallOptions, Connection } from "./connection.js";
import { isPlainObject, type JsonObject } from "./json.js";

const AGAIN =
  "Leave this out or empty. Only when a result tells you how to ask for the same thing again," +
  " give that result's intent_id.";
const NOTE = "Optional. What a person who must approve this should know.";

/** Names the work that an action and its params stand for, such as "invoice/1042", or gives undefined. */
export type KeyFunction = (action: string, params: JsonObject) => string | undefined | Promise<string | undefined>;

export interface ToolsOptions extends CallOptions {
  /** The purpose of every call. */
  purpose?: string | undefined;
  /** The actions to offer. By default they are all that the caller may propose. */
  actions?: readonly string[] | undefined;
  /** Takes the place of the job and the arguments in deciding which calls are the same work. */
  key?: KeyFunction | undefined;
  /** How long a call waits for its outcome. The default is 30 seconds. */
  waitMs?: number | undefined;
}

/** An action that the caller may propose, as a model sees it. */
export class Tool {
  readonly purpose: string;
  readonly key: KeyFunction | undefined;
  readonly waitMs: number | undefined;

  constructor(
    readonly action: Action,
    readonly form: ToolForm,
    options: ToolsOptions,
  ) {
    this.purpose = options.purpose ?? "";
    this.key = options.key;
    this.waitMs = options.waitMs;
  }

  /** The name for the model, such as payment_send. */
  get name(): string {
    return this.form.name;
  }

  /** Whether the caller may have the action carried out, and not only propose it. */
  get executable(): boolean {
    return this.action.rights.includes("execute");
  }

  /** The description for the model. */
  get description(): string {
    const description = this.action.description || this.action.name;
    return this.executable ? description : `${description} You can only propose this; someone else has it carried out.`;
  }

  /** The JSON Schema of its arguments, which are the action's params and two of Remit's. */
  get schema(): JsonObject {
    const properties = { ...this.#properties };
    properties[this.noteArgument] = { type: "string", description: NOTE };
    if (!this.action.readOnly) {
      properties[this.againArgument] = { type: "string", description: AGAIN };
    }
    return structuredClone({ ...this.form.schema, type: "object", properties });
  }

  /** The argument that holds a note for approvers. */
  get noteArgument(): string {
    return this.#own("note");
  }

  /** The argument by which the model asks for the same thing again. */
  get againArgument(): string {
    return this.#own("again");
  }

  /** Reports whether a param's type rules out null, so that a null stands for leaving it out. */
  takesNoNull(param: string): boolean {
    const declared = this.#properties[param];
    return isPlainObject(declared) && "type" in declared && ![declared.type].flat().includes("null");
  }

  get #properties(): JsonObject {
    const { properties } = this.form.schema;
    return isPlainObject(properties) ? properties : {};
  }

  /** Names one of Remit's own arguments, so that it hides no param. */
  #own(argument: string): string {
    const name = `remit_${argument}`;
    return name in this.#properties ? this.#own(name) : name;
  }
}

export async function listTools(connection: Connection, options: ToolsOptions): Promise<Tool[]> {
  const { actions } = await ask(connection, LIST_ACTIONS, { asTools: true });
  const offered = new Map<string, Tool>();
  for (const action of actions) {
    if (action.tool && action.rights.includes("propose")) {
      offered.set(action.name, new Tool(action, action.tool, options));
    }
  }
  return Array.from(new Set(options.actions ?? offered.keys()), (name) => {
    const tool = offered.get(name);
    if (!tool) {
      const allowed = [...offered.keys()].join(", ") || "nothing";
      throw new RangeError(`the caller may not propose "${name}"; it may propose: ${allowed}`);
    }
    return tool;
  });
}
