// @ts-check
// Keeps a page current: fetches it again while it is in sight, and replaces each part marked data-live
// whose HTML has changed. The server renders everything, so no text is ever turned into markup here.

const { source, every } = document.body.dataset;
const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));
const longestWait = 60_000;

/** @type {Map<string, string>} What the server last sent for each part, before times were reworded. */
const sent = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

const relative = new Intl.RelativeTimeFormat("en");
const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000]];

/** @param {number} ahead milliseconds from now @returns {string} */
function distance(ahead) {
  const [unit, length] = units.find(([, length]) => Math.abs(ahead) >= 2 * length) ?? units[2];
  const count = Math.trunc(ahead / length);
  return count ? relative.format(count, unit) : ahead > 5000 ? "in under a minute" : "just now";
}

function rewordTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const text = "relative" in time.dataset ? distance(at.getTime() - Date.now()) : local.format(at);
    if (time.textContent !== text) time.textContent = text;
    time.title = time.dateTime;
  }
}

/**
 * Replaces a part, and keeps the focus, what was typed, and what was unfolded. A ticked choice is
 * dropped on purpose: it was made about what the part said before.
 * @param {Element} part @param {Element} fresh
 */
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const kept = [...part.querySelectorAll("input[id]:not([type]), details[id]")];
  part.replaceChildren(...fresh.childNodes);
  for (const old of kept) {
    const now = document.getElementById(old.id);
    if (old instanceof HTMLInputElement && now instanceof HTMLInputElement) now.value = old.value;
    if (old instanceof HTMLDetailsElement && now instanceof HTMLDetailsElement) now.open = old.open;
  }
  const href = focused?.getAttribute("href");
  const again = href ? part.querySelector(`[href="${CSS.escape(href)}"]`) : document.getElementById(focused?.id ?? "");
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** @param {string} address */
async function refresh(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(15_000) });
  // The session has ended, or the right to see this page.
  if (response.redirected || response.status === 403 || response.status === 404) return location.assign(address);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (part && sent.get(fresh.id) !== fresh.innerHTML) {
      sent.set(fresh.id, fresh.innerHTML);
      replace(part, fresh);
    }
  }
  document.title = page.title;
}

/** @param {number} wait milliseconds @returns {Promise<void>} resolves early when the tab is shown or hidden */
function pause(wait) {
  return new Promise((resolve) => {
    const done = () => {
      document.removeEventListener("visibilitychange", done);
      resolve();
    };
    document.addEventListener("visibilitychange", done);
    setTimeout(done, wait);
  });
}

/** @param {string} address @param {number} period milliseconds */
async function follow(address, period) {
  for (let wait = period; ; ) {
    await pause(wait);
    if (document.hidden) continue;
    stale.hidden = await refresh(address).then(() => true, () => false);
    wait = stale.hidden ? period : Math.min(2 * wait, longestWait);
    rewordTimes();
  }
}

rewordTimes();
if (source) follow(source, Number(every));
