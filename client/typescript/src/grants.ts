// Giving a sub-agent a part of the caller's authority.

import { DELEGATE, type DelegateRequestInit, type DelegateResponse } from "./api.js";
import { call } from "./calls.js";
import type { CallOptions, Connection } from "./connection.js";
import { Unknown } from "./errors.js";

/** What is left out is inherited from the parent grant. Give either `newPrincipal` or `to`. */
export interface DelegateOptions extends Omit<DelegateRequestInit, "parent" | "ttl">, CallOptions {
  /** How long the grant lasts. */
  ttlMs?: number | undefined;
}

export async function delegate(
  connection: Connection,
  parent: string,
  { ttlMs, ...limits }: Omit<DelegateOptions, "signal">,
): Promise<DelegateResponse> {
  for (const name of ["rights", "actions", "resources", "purposes", "maxAmount"] as const) {
    const limit = limits[name];
    // On the wire an empty limit is one that was left out.
    if (limit && Object.keys(limit).length === 0) {
      throw new TypeError(`${name} is empty, which would inherit all of the parent's; name some, or leave it out`);
    }
  }
  if ("ttl" in limits) {
    throw new TypeError("there is no option ttl; give ttlMs");
  }
  const response = await call(connection, DELEGATE, { ...limits, parent, ttl: ttlMs });
  if (!response.grant) {
    throw new Unknown("outcome unknown: the request may have reached Remit, and the reply names no grant");
  }
  return response;
}
