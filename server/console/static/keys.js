// @ts-check
// Shortcuts only move about. None approves, rejects or changes anything.

/** @param {string} selector @returns {HTMLElement | null} */
const find = (selector) => document.querySelector(selector);

/** @param {number} step */
function move(step) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(".row")]);
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[Math.max(0, Math.min(rows.length - 1, at + step))]?.focus();
}

/** @type {Map<string, () => void>} */
const shortcuts = new Map([
  ["j", () => move(1)],
  ["k", () => move(-1)],
  ["d", () => find("#decision h2")?.focus()],
  ["n", () => find("#next")?.click()],
  ["/", () => (find("#find") ? find("#find")?.focus() : location.assign("/search#find"))],
  ["?", () => void find("#shortcuts")?.togglePopover()],
]);

let previous = "";
document.addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input, select, textarea");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const section = previous === "g" && find(`nav [data-key="${CSS.escape(event.key)}"]`);
  const act = section ? () => section.click() : shortcuts.get(event.key);
  previous = event.key;
  if (act) {
    event.preventDefault();
    act();
  }
});

// On a phone the sections scroll sideways.
const current = find("nav [aria-current]");
current?.parentElement?.scrollTo({ left: current.offsetLeft - innerWidth / 2 + current.offsetWidth / 2 });
