// @ts-check
// Drops a click that cannot have been meant for what it hit: the second half of a double click, and
// one on something that has only just moved there.

const controls = "a[href], button, summary, .option";
const reaction = 700; // milliseconds
const fingertip = 44; // pixels

/** @type {WeakMap<Element, number>} */
const movedAt = new WeakMap();

/** A control is known by this across a refresh, which replaces the element. @param {Element} control */
const identity = (control) => [control.tagName, control.id, control.getAttribute("href"), control.closest("form")?.getAttribute("action")].join(" ");

/** @param {Element} control */
function place(control) {
  const { left, top } = control.getBoundingClientRect();
  return `${identity(control)} ${Math.round(left)} ${Math.round(top)}`;
}

/** Changes the page, and notes which controls that has moved or added. @param {() => void} change */
export function noteMoves(change) {
  const before = new Set([...document.querySelectorAll(controls)].map(place));
  change();
  for (const control of document.querySelectorAll(controls)) {
    if (!before.has(place(control))) movedAt.set(control, Date.now());
  }
}

/** @typedef {{at: number, x: number, y: number, leaves: boolean}} Click */

/** It is kept for the tab, since the two halves of a double click can land on different pages. @returns {Click | null} */
const lastClick = () => JSON.parse(sessionStorage.getItem("click") ?? "null");

document.addEventListener("click", (event) => {
  const control = event.target instanceof Element ? event.target.closest(controls) : null;
  const byKeyboard = event.detail === 0;
  if (!control || byKeyboard) return;
  const now = Date.now();
  const last = lastClick();
  const echo = last?.leaves && now - last.at < reaction && Math.hypot(event.clientX - last.x, event.clientY - last.y) < fingertip;
  if (echo || now - (movedAt.get(control) ?? 0) < reaction) {
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  const leaves = control.matches("a, form button") && !(event.ctrlKey || event.metaKey);
  sessionStorage.setItem("click", JSON.stringify({ at: now, x: event.clientX, y: event.clientY, leaves }));
}, { capture: true });
