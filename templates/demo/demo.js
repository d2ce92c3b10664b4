// Draws the demo's state, and passes the visitor's taps and words to the simulated messengers.

/**
 * @typedef {{id: number, from_bot: boolean, text: string, buttons: string[]}} Message
 * @typedef {{service: string, messages: Message[], toasts: string[]}} Phone
 * @typedef {{story: string, order: number, code: string, status: string | null, log: [string, string][]}} Scene
 * @typedef {{id: number, type: string, summary: string, body: string}} Hook
 * @typedef {{scene: Scene | null, phones: Phone[], webhooks: Hook[]}} State
 * @typedef {Record<string, string>} Phrases
 */

const POLL_MS = 200;

/** @type {{stories: Record<string, Phrases>, page: {agent: string, guide: Phrases, agent_says: Phrases}}} */
const { stories, page } = JSON.parse(document.body.dataset.words ?? "");

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/**
 * A failure needs no handling here: the next look at the state shows it.
 * @param {string} path
 * @param {object} body
 */
const post = (path, body) => fetch(`/demo/${path}`, { method: "POST", body: JSON.stringify(body) }).catch(() => {});

/**
 * Redraws only the items that changed, so that focus, selection and open details stay. Gives whether any did.
 * @template T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} draw
 */
function sync(list, items, draw) {
  const keys = items.map((item) => JSON.stringify(item));
  const before = /** @type {HTMLElement[]} */ ([...list.children]);
  const stale = before.filter((child) => !keys.includes(child.dataset.key ?? ""));
  stale.forEach((child) => child.remove());
  keys.forEach((key, index) => {
    const present = /** @type {HTMLElement | undefined} */ (list.children[index]);
    if (present?.dataset.key === key) return;
    const drawn = draw(items[index]);
    drawn.dataset.key = key;
    list.insertBefore(drawn, present ?? null);
  });
  return stale.length > 0 || before.length !== items.length;
}

/** @param {HTMLElement} list */
const scrollToEnd = (list) => list.scrollTo({ top: list.scrollHeight });

/**
 * @param {string} status
 * @param {string} text
 */
function guide(status, text) {
  const line = find("#guide");
  line.dataset.status = status;
  if (line.textContent !== text) line.textContent = text;
}

/**
 * @param {Scene} scene
 * @param {boolean} hasVote
 */
function drawScene({ story, order, code, status, log }, hasVote) {
  const [script, ending] = [stories[story], status ?? "failed"];
  const hint = (hasVote && script.halfway) || script.hint.replace("{code}", code);
  guide(ending, ending === "pending" ? hint : page.guide[ending]);
  for (const button of document.querySelectorAll("[data-story]")) {
    button.setAttribute("aria-pressed", String(button.getAttribute("data-story") === story));
  }

  /** @param {{order: number, own?: boolean, text: string}} line */
  const bubble = ({ own, text }) =>
    own ? make("div", "bubble own", text) : make("div", "bubble", make("small", "", page.agent), text);
  const reply = ending === "approved" ? script.approved : page.agent_says[ending];
  sync(find("#asked"), [{ order, own: true, text: script.customer }, { order, text: page.agent_says.pending }], bubble);
  if (sync(find("#answered"), ending === "pending" ? [] : [{ order, text: reply }], bubble)) {
    scrollToEnd(find("#shop .chat"));
  }
  if (sync(find("#agent-log"), log, ([step, text]) => make("div", step, text))) scrollToEnd(find("#agent-log"));
}

/**
 * @param {string} service
 * @param {Message} message
 */
function drawMessage(service, { id, from_bot, text, buttons }) {
  if (!from_bot) return make("div", "bubble own", text);
  const [first, ...paragraphs] = text.split("\n\n").map((paragraph) => make("p", "", paragraph));
  if (paragraphs.length > 0) first.className = "headline";
  const keys = buttons.map((label, button) => {
    const key = make("button", "", label);
    key.addEventListener("click", () => post(`phones/${service}/tap`, { message: id, button }));
    return key;
  });
  return make("div", "message", make("div", "bubble", first, ...paragraphs), make("div", "keys", ...keys));
}

/** @param {Phone} phone */
function drawPhone({ service, messages, toasts }) {
  const chat = find(`#${service} .chat`);
  if (sync(chat, messages, (message) => drawMessage(service, message))) {
    // A long card is shown from its first line, which says what is asked or how it ended.
    const last = /** @type {HTMLElement | null} */ (chat.lastElementChild);
    chat.scrollTo({ top: (last?.offsetTop ?? 0) - 8 });
  }
  const latest = toasts.map((text, index) => ({ text, index })).slice(-1);
  sync(find(`#${service} .toast`), latest, ({ text }) => make("span", "", text));
}

/** @param {Hook} hook */
const drawHook = ({ summary, body }) => make("details", "", make("summary", "", summary), make("pre", "", body));

async function watch() {
  try {
    /** @type {State} */
    const { scene, phones, webhooks } = await (await fetch("/demo/state")).json();
    if (scene) drawScene(scene, webhooks.at(-1)?.type === "ApprovalVote");
    else guide("idle", page.guide.idle);
    phones.forEach(drawPhone);
    if (sync(find("#webhook-log"), webhooks, drawHook)) scrollToEnd(find("#webhook-log"));
    setTimeout(watch, POLL_MS);
  } catch {
    guide("failed", page.guide.offline);
  }
}

for (const button of document.querySelectorAll("[data-story]")) {
  button.addEventListener("click", () => {
    post("story", { story: button.getAttribute("data-story") });
    // On a narrow screen the story plays below the buttons.
    if (matchMedia("(width < 640px)").matches) find("#play").scrollIntoView();
  });
}
for (const phone of document.querySelectorAll(".phone")) {
  const form = /** @type {HTMLFormElement} */ (phone.querySelector("form"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    post(`phones/${phone.id}/say`, { text: new FormData(form).get("text") });
    form.reset();
  });
}
watch();
