// <signoff-approvals>: one end user's requests for approval, inside a site's own chat.

import { CardView, make } from "./card.js";
import { CALL_PATIENCE_MS, Session } from "./session.js";
import { WORDS } from "./words.js";

/** @typedef {import("./card.js").Card} Card */

// The daemon puts that file's text in place of its name.
const STYLES = "widget.css";
const SHORTEST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 15_000;

class SignoffApprovals extends HTMLElement {
  static observedAttributes = ["token-url"];

  #list = make("div", { "aria-live": "polite" });
  #trouble = make("p", { class: "trouble", role: "status" });
  /** @type {Map<string, CardView>} */
  #views = new Map();
  #session = new Session(() => this.#newToken());
  /** @type {AbortController | undefined} */
  #running;
  #clockOffset = 0;
  #looks = 0;

  constructor() {
    super();
    const [root, sheet] = [this.attachShadow({ mode: "open" }), new CSSStyleSheet()];
    sheet.replaceSync(STYLES);
    root.adoptedStyleSheets = [sheet];
    root.append(this.#list, this.#trouble);
  }

  connectedCallback() {
    document.addEventListener("visibilitychange", this.#restart);
    this.#restart();
  }

  disconnectedCallback() {
    document.removeEventListener("visibilitychange", this.#restart);
    this.#running?.abort();
  }

  /** Another address may stand for another user or session, so nothing of the old one is kept. */
  attributeChangedCallback() {
    this.#session = new Session(() => this.#newToken());
    this.#views.clear();
    this.#list.replaceChildren();
    if (this.#running) this.#restart();
  }

  get #words() {
    const language = this.closest("[lang]")?.getAttribute("lang") || navigator.language;
    return /^ru\b/i.test(language) ? WORDS.ru : WORDS.en;
  }

  // A browser allows a host only six connections, so a tab that is out of sight gives its own up.
  #restart = () => {
    this.#running?.abort();
    this.#running = new AbortController();
    if (this.isConnected && !document.hidden) this.#stayConnected(this.#running.signal);
  };

  async #newToken() {
    // Not declared as a field, which would erase a function that the site set before this script loaded.
    if ("getToken" in this && typeof this.getToken === "function") return String(await this.getToken());
    const url = this.getAttribute("token-url");
    if (!url) throw new Error("give the element a token-url attribute or a getToken function");
    const response = await fetch(url, { method: "POST", signal: AbortSignal.timeout(CALL_PATIENCE_MS) });
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    return String((await response.json()).token);
  }

  /** @param {AbortSignal} stop */
  async #stayConnected(stop) {
    const ticking = setInterval(() => this.#tick(), 1000);
    stop.addEventListener("abort", () => clearInterval(ticking));
    let pause = SHORTEST_PAUSE_MS;
    while (!stop.aborted) {
      try {
        await this.#session.follow(stop, async () => {
          await this.#refresh();
          pause = SHORTEST_PAUSE_MS;
        });
      } catch (error) {
        if (stop.aborted) return;
        console.warn("signoff: cannot connect, and will try again. Is this site in `widget.origins`?", error);
        if ([...this.#views.values()].some((view) => view.isOpen)) this.#trouble.textContent = this.#words.offline;
      }
      await new Promise((resolve) => setTimeout(resolve, pause * (1 + Math.random())));
      pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
    }
  }

  async #refresh() {
    const [look, session] = [++this.#looks, this.#session];
    const response = await session.call("v1/widget/cards");
    if (!response.ok) throw new Error(`the daemon answered ${response.status}`);
    /** @type {{cards: Card[], now: string}} */
    const { cards, now } = await response.json();
    if (look !== this.#looks || session !== this.#session) return;
    this.#clockOffset = Date.parse(now) - Date.now();
    this.#trouble.textContent = "";
    this.#show(cards);
    this.#tick();
  }

  /**
   * A card that closes stays, with its outcome, until a new one arrives with no other open.
   * @param {Card[]} cards
   */
  #show(cards) {
    const open = cards.filter((card) => card.status === "pending");
    const arrivals = open.filter((card) => !this.#views.has(card.request_id));
    const startsAfresh = arrivals.length > 0 && arrivals.length === open.length;
    const places = new Map([...this.#views.values()].map((view) => [view, view.controls.offsetTop]));
    for (const [id, view] of this.#views) {
      const card = cards.find((card) => card.request_id === id);
      if (card && !startsAfresh) {
        view.update(card);
      } else {
        view.element.remove();
        this.#views.delete(id);
      }
    }
    for (const card of arrivals) {
      const view = new CardView(card, this.#words, (approved, comment) => this.#answer(card, approved, comment));
      view.update(card);
      this.#views.set(card.request_id, view);
      this.#list.append(view.element);
    }
    for (const view of this.#views.values()) {
      if (places.get(view) !== view.controls.offsetTop) view.settle();
    }
  }

  #tick() {
    this.#views.forEach((view) => view.tick(Date.now() + this.#clockOffset));
  }

  /**
   * @param {Card} card
   * @param {boolean} approved
   * @param {string} comment
   */
  async #answer(card, approved, comment) {
    try {
      const body = JSON.stringify({ approved, comment });
      const { status } = await this.#session.call(`v1/approvals/${card.request_id}`, { method: "POST", body });
      // If the request had closed already, this shows how it really ended.
      await this.#refresh();
      if (status === 403) return this.#words.not_allowed;
      return status === 200 ? "" : this.#words.not_sent;
    } catch {
      return this.#words.not_sent;
    }
  }
}

if (!customElements.get("signoff-approvals")) customElements.define("signoff-approvals", SignoffApprovals);
