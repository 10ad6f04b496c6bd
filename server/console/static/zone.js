// @ts-check
// Gives a search that names no time zone the browser's, and offers the others.

const address = new URL(location.href);
const own = Intl.DateTimeFormat().resolvedOptions().timeZone;

// Days in an address without a zone are days in UTC, and must stay so for whoever was sent that address.
const settled = ["zone", "since", "until"].some((name) => address.searchParams.get(name));
if (!settled && own && own !== "UTC" && own !== "Etc/Unknown" && address.pathname === "/search") {
  address.searchParams.set("zone", own);
  location.replace(address);
}

document.getElementById("zones")?.append(...["UTC", ...Intl.supportedValuesOf("timeZone")].map((name) => new Option(name, name)));
