// The terms in which api.ts is written.

/**
 * A 64-bit integer in decimal digits, such as "4200". Use `BigInt(value)` to add or compare.
 *
 * A number would lose digits, and a bigint would make JSON.stringify throw after the effect has happened.
 */
export type Int64 = `${bigint}`;

/** A time in RFC 3339, such as "2030-01-31T09:07:43.300054Z". A Date would drop its last digits. */
export type Timestamp = string;

/** A length of time. */
export type Milliseconds = number;

/** Whether a field always has one value, may have none, or holds many. */
export type Shape = "one" | "optional" | "list" | "map";

/** The fields of a message. A kind is a type such as "int64", or the name of a message or an enum. */
export type Form = Readonly<Record<string, readonly [kind: string, shape: Shape]>>;

/** A method of either sort, with the names of its messages. */
export interface Route<Request, Response> {
  readonly path: string;
  readonly request: string;
  readonly response: string;
  /** It is never set, and only carries the types. */
  readonly types?: (request: Request) => Response;
}

/** A method that answers once. */
export interface Method<Request, Response> extends Route<Request, Response> {
  readonly streams: false;
}

/** A method that answers many times. */
export interface Stream<Request, Response> extends Route<Request, Response> {
  readonly streams: true;
}
