// @ts-check
// Keeps a page current: fetches it again while it is in sight, and replaces each part marked data-live
// whose HTML has changed. The server renders everything, so no text is ever turned into markup here.

import { noteMoves } from "./aim.js";
import { rewordTimes } from "./times.js";

const { source, every, shownTo } = document.body.dataset;
const longestWait = 60_000;

/** @param {string} id one that the layout always has */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Map<string, string>} What the server last sent for each part, before times were reworded. */
const sent = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

/** @param {ParentNode} part @returns {HTMLInputElement[]} */
const textFields = (part) => [...part.querySelectorAll("input")].filter((input) => input.id && input.type === "text");

/** A task's form counts whatever it holds, since its choices and dates are work too. */
const holdsTyping = () => document.querySelector(".task form") !== null || textFields(document).some((input) => input.value);

/**
 * Replaces a part, and keeps the focus, what was typed, and what was unfolded. A ticked choice is
 * dropped on purpose: it was made about what the part said before.
 * @param {Element} part @param {Element} fresh
 */
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const typed = textFields(part).filter((input) => input.value);
  const folds = [...part.querySelectorAll("details")];
  sent.set(fresh.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  for (const old of typed) keep(old);
  for (const old of folds) {
    const now = document.getElementById(old.id);
    if (now instanceof HTMLDetailsElement) now.open = old.open;
  }
  const href = focused?.getAttribute("href");
  const again = href ? part.querySelector(`[href="${CSS.escape(href)}"]`) : document.getElementById(focused?.id ?? "");
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** Puts typed text back in its field or, if someone else has done away with that, above the page. @param {HTMLInputElement} old */
function keep(old) {
  const now = document.getElementById(old.id);
  if (now instanceof HTMLInputElement) {
    now.value = old.value;
    now.setSelectionRange(old.selectionStart, old.selectionEnd);
    return;
  }
  const notice = byID("overtaken");
  notice.textContent = `This changed while you were typing, and your text was not recorded: “${old.value}”`;
  notice.hidden = false;
  notice.scrollIntoView({ block: "nearest" });
}

/** @param {ParentNode} list */
const rowsOf = (list) => [...list.querySelectorAll(".row")].map((row) => row.getAttribute("href"));

/**
 * A steady list is not rearranged, nor pushed down by a new notice of a freeze, until the reader asks.
 * Rows that have left it are struck out where they are.
 * @param {Document} page @returns {Element[]} the parts that are held back
 */
function holdBack(page) {
  const list = document.querySelector("[data-live=steady]");
  const fresh = page.querySelector("[data-live=steady]");
  const frozen = page.getElementById("frozen");
  if (!list || !fresh || !frozen || rowsOf(list).length === 0) return [];
  const current = rowsOf(fresh);
  const whole = !fresh.querySelector("[rel=next]");
  for (const row of list.querySelectorAll(".row")) row.classList.toggle("gone", whole && !current.includes(row.getAttribute("href")));
  return [...(rowsOf(list).join() === current.join() ? [] : [fresh]), ...(sent.get(frozen.id) === frozen.innerHTML ? [] : [frozen])];
}

/** @param {Element[]} parts */
function show(parts) {
  for (const fresh of parts) {
    const part = document.getElementById(fresh.id);
    if (part && sent.get(fresh.id) !== fresh.innerHTML) replace(part, fresh);
  }
}

/** @param {Document} page */
function update(page) {
  const held = holdBack(page);
  show([...page.querySelectorAll("[data-live]")].filter((part) => !held.includes(part)));
  document.title = page.title;
  const offer = byID("changed");
  offer.textContent = held.some((part) => part.id === "frozen") ? "The freezes have changed. Show it" : "The list has changed. Show it";
  offer.hidden = held.length === 0;
  offer.onclick = () => {
    offer.hidden = true;
    noteMoves(() => {
      show(held);
      rewordTimes();
    });
    byID("main").focus({ preventScroll: true });
  };
}

/** Why a page cannot be kept current. */
const behind = {
  stale: "Remit is not answering, so this page may be out of date.",
  ended: "Your session has ended. What you send now is not recorded, but your text is kept while you sign in.",
  other: "This browser is now signed in as someone else, so nothing can be decided here. Load the page again.",
};

/** @param {string} address @returns {Promise<Document | keyof typeof behind>} */
async function fetchPage(address) {
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(15_000) });
    if (response.redirected) return "ended";
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const signedInAs = page.body.dataset.shownTo;
    if (signedInAs && signedInAs !== shownTo) return "other";
    // The right to see this page has gone.
    if (response.status === 403 || response.status === 404) location.assign(address);
    return response.ok ? page : "stale";
  } catch {
    return "stale";
  }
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
    const answer = await fetchPage(address);
    if (answer === "ended" && !holdsTyping()) return location.assign(address);
    noteMoves(() => {
      byID("behind").hidden = answer instanceof Document;
      if (answer instanceof Document) update(answer);
      else byID("behind").textContent = behind[answer];
      rewordTimes();
    });
    wait = answer === "stale" ? Math.min(2 * wait, longestWait) : period;
  }
}

rewordTimes();
if (source) follow(source, Number(every));
