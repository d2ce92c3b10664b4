// Keeps countdowns and the parts marked `data-live` current. Every page also works without it.

const { root, now } = document.body.dataset;
const language = document.documentElement.lang;

/** Deliveries and health change without an event, so a page is also fetched this often. */
const REFRESH_MS = 10_000;
/** A finger leaves no pointer behind, so a list stays still this long after a touch. */
const AFTER_TOUCH_MS = 4000;

/** The server's clock less the browser's, which may be wrong. */
let skew = Number(now) - Date.now();
let touchedAt = -Infinity;

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
const all = (parent, selector) => /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);

/** @param {ParentNode} parent */
const ticks = (parent) => /** @type {HTMLInputElement[]} */ (all(parent, ".row:not(.gone) .tick input"));

/**
 * A form's `id` property is its field of that name, if it has one.
 * @param {Element} part
 */
const idOf = (part) => part.getAttribute("id") ?? "";

/** @param {number} secs */
function remaining(secs) {
  /** @type {(count: number, unit: string) => string} */
  const of = (count, unit) => Math.floor(count).toLocaleString(language, { style: "unit", unit });
  if (secs >= 86_400) return `${of(secs / 86_400, "day")} ${of((secs % 86_400) / 3600, "hour")}`;
  if (secs >= 3600) return `${of(secs / 3600, "hour")} ${of((secs % 3600) / 60, "minute")}`;
  if (secs >= 600) return of(secs / 60, "minute");
  return secs >= 60 ? `${of(secs / 60, "minute")} ${of(secs % 60, "second")}` : of(secs, "second");
}

function countDown() {
  for (const time of all(document, ":not(.gone) > * > .countdown")) {
    const secs = Math.max(0, Math.ceil((Date.parse(time.getAttribute("datetime") ?? "") - Date.now() - skew) / 1000));
    time.textContent = remaining(secs);
    time.classList.toggle("soon", secs < 60);
  }
}

/** What the server last drew in each live part, before the script touched it. */
const drawn = new Map(all(document, "[data-live]").map((part) => [idOf(part), version(part)]));

/** @param {HTMLElement} part */
function version(part) {
  return part.dataset.key ?? part.innerHTML;
}

/**
 * Whether someone is aiming at this list, so that its rows must stay where they are.
 * @param {HTMLElement} list
 */
function isInUse(list) {
  const hovered = matchMedia("(hover: hover)").matches && list.matches(":hover");
  const touched = performance.now() - touchedAt < AFTER_TOUCH_MS;
  const aimed = hovered || touched || list.querySelector(":focus-visible, :checked") !== null;
  return aimed && list.querySelector(".row[id]") !== null;
}

/**
 * Brings the rows up to date where they stand, and offers the new ones.
 * @param {HTMLElement} list
 * @param {HTMLElement} fresh
 */
function updateInPlace(list, fresh) {
  const waiting = new Map(all(fresh, ".row[id]").map((row) => [row.id, row]));
  const rows = all(list, ".row[id]");
  // Rows keep their order, so one that is missing from either end may only have moved to another page.
  const stayed = rows.map((row) => waiting.has(row.id));
  const first = fresh.querySelector("[rel=prev]") ? stayed.indexOf(true) : 0;
  const last = fresh.querySelector("[rel=next]") ? stayed.lastIndexOf(true) : rows.length;
  for (const [index, row] of rows.entries()) {
    const twin = waiting.get(row.id);
    const state = twin?.querySelector("[data-state]");
    if (state) row.querySelector("[data-state]")?.replaceWith(state.cloneNode(true));
    if (twin || (first >= 0 && first <= index && index <= last)) row.classList.toggle("gone", !twin);
    waiting.delete(row.id);
  }
  list.querySelector("#show-new")?.toggleAttribute("hidden", waiting.size === 0);
}

/**
 * @param {HTMLElement} part
 * @param {HTMLElement} fresh
 */
function redraw(part, fresh) {
  const ticked = new Set(ticks(part).filter((box) => box.checked).map((box) => box.value));
  for (const inner of [fresh, ...all(fresh, "[data-live]")]) drawn.set(idOf(inner), version(inner));
  if (fresh.dataset.key) part.dataset.key = fresh.dataset.key;
  part.replaceChildren(...fresh.cloneNode(true).childNodes);
  for (const box of ticks(part)) box.checked = ticked.has(box.value);
}

/** @type {Document | undefined} */
let latest;

function applyLatest(evenInUse = false) {
  for (const fresh of latest ? all(latest, "[data-live]") : []) {
    const part = document.getElementById(idOf(fresh));
    if (!part || drawn.get(idOf(fresh)) === version(fresh)) continue;
    if ("list" in part.dataset && !evenInUse && isInUse(part)) {
      updateInPlace(part, fresh);
      drawn.delete(idOf(fresh));
    } else {
      redraw(part, fresh);
    }
  }
  countDown();
}

let fetching = false;
let wanted = false;

async function refresh() {
  wanted = true;
  if (fetching) return;
  fetching = true;
  while (wanted) {
    wanted = false;
    const reached = await fetchPage().catch(() => false);
    document.getElementById("offline")?.toggleAttribute("hidden", reached);
  }
  fetching = false;
}

async function fetchPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(2 * REFRESH_MS) });
  // The session has ended, or this request has left its scope.
  if (response.redirected) location.assign(response.url);
  else if (response.status === 404) location.assign(root ?? "");
  if (!response.ok) return false;
  latest = new DOMParser().parseFromString(await response.text(), "text/html");
  skew = Number(latest.body.dataset.now) - Date.now();
  document.title = latest.title;
  applyLatest();
  return true;
}

/** @type {EventSource | undefined} */
let stream;

/** Only a visible tab holds a stream, since a browser allows a site just six connections. */
function follow() {
  if (document.hidden) stream?.close();
  else if (!stream || stream.readyState === EventSource.CLOSED) {
    stream = new EventSource(`${root}/stream`);
    stream.onmessage = stream.onerror = refresh;
  }
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLInputElement && target.id === "tick-all") {
    for (const box of ticks(document)) box.checked = target.checked;
  } else if (target instanceof HTMLElement && target.id === "show-new") {
    applyLatest(true);
    all(document, ".subject-title")[0]?.focus();
  }
});
document.addEventListener("touchstart", () => (touchedAt = performance.now()), { passive: true });

countDown();
setInterval(() => applyLatest(), 1000);
if (drawn.size > 0) {
  follow();
  document.addEventListener("visibilitychange", follow);
  setInterval(() => {
    follow();
    refresh();
  }, REFRESH_MS);
}
