// @ts-check
// Shows times in the reader's own zone, which it names.

const relative = new Intl.RelativeTimeFormat("en");
const local = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000]];

/** @param {number} ahead milliseconds from now @returns {string} */
function distance(ahead) {
  const [unit, length] = units.find(([, length]) => Math.abs(ahead) >= 2 * length) ?? units[2];
  const count = Math.trunc(ahead / length);
  return count ? relative.format(count, unit) : ahead > 5000 ? "in under a minute" : "just now";
}

/** A time marked data-fixed stays as the server wrote it. */
export function rewordTimes() {
  for (const time of document.querySelectorAll("time")) {
    if ("fixed" in time.dataset) continue;
    const at = new Date(time.dateTime);
    const text = "relative" in time.dataset ? distance(at.getTime() - Date.now()) : local.format(at);
    if (time.textContent !== text) time.textContent = text;
    time.title = time.dateTime;
  }
}
