// Amounts as people write them.

import type { BatchTotal, Intent } from "./api.js";

/** Gives an amount in whole units, such as "42.00" for 4200 cents, unless it or its places are not known. */
export function decimalAmount({ amount, decimals }: Intent | BatchTotal): string | undefined {
  if (amount === undefined || decimals === undefined) {
    return undefined;
  }
  if (decimals === 0) {
    return amount;
  }
  const sign = amount.startsWith("-") ? "-" : "";
  const digits = amount.slice(sign.length).padStart(decimals + 1, "0");
  return `${sign}${digits.slice(0, -decimals)}.${digits.slice(-decimals)}`;
}
