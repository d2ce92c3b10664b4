/**
 * @typedef {{key: string, value: string}} Row
 * @typedef {{title: string | null, tool: string, rows: Row[], facts: Row[], sandbox: Row[],
 *   allows_on_timeout: boolean}} Question
 * @typedef {{request_id: string, status: string, expires_at: string, answered: boolean,
 *   question: Question | null}} Card
 * @typedef {Record<string, string>} Words
 */

// A button that has just appeared or moved may have come under a finger that was aimed at another.
const SETTLE_MS = 500;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const RIGHT_TO_LEFT_SCRIPT = "[\\u0590-\\u08FF\\uFB1D-\\uFDFF\\uFE70-\\uFEFC\\u{10800}-\\u{10FFF}\\u{1E800}-\\u{1EFFF}]";
const RIGHT_TO_LEFT_WORD = `(?:(?!\\p{Nd})${RIGHT_TO_LEFT_SCRIPT}[\\u200C\\u200D]?)+`;
const RIGHT_TO_LEFT_NUMBER = `(?:(?=\\p{Nd})${RIGHT_TO_LEFT_SCRIPT})+`;
const RIGHT_TO_LEFT = new RegExp(`(${RIGHT_TO_LEFT_WORD}(?: ${RIGHT_TO_LEFT_WORD})*|${RIGHT_TO_LEFT_NUMBER})`, "u");

/**
 * Otherwise a Hebrew or Arabic word turns the numbers and list items after it back to front.
 * @param {string} text
 */
function inOrder(text) {
  const cell = make("dd", {});
  text.split(RIGHT_TO_LEFT).forEach((piece, index) => cell.append(index % 2 ? make("bdi", {}, piece) : piece));
  return cell;
}

/**
 * @param {string} kind
 * @param {Row[]} rows
 */
const table = (kind, rows) =>
  make("dl", { class: kind }, ...rows.flatMap(({ key, value }) => [make("dt", {}, key), inOrder(value)]));

/** @param {number} ms */
function clockFace(ms) {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const parts = hours > 0 ? [hours, minutes, seconds % 60] : [minutes, seconds % 60];
  return parts.map((part, index) => String(part).padStart(index > 0 ? 2 : 1, "0")).join(":");
}

/** One request. It is drawn once, so that a half-written comment and the focus survive every update. */
export class CardView {
  #holds = 0;

  /**
   * @param {Card} card
   * @param {Words} words
   * @param {(approved: boolean, comment: string) => Promise<string>} answer Gives what went wrong, if anything.
   */
  constructor(card, words, answer) {
    this.card = card;
    this.words = words;
    this.state = make("p", { class: "state", tabindex: "-1" });
    this.error = make("p", { class: "error", role: "alert" });
    this.deadline = make("p", { class: "deadline", role: "timer", "aria-live": "off" });
    this.controls = make("div", { class: "controls" });
    this.element = make("section", { part: "card", role: "group" });
    if (card.question) this.#ask(card.question, answer);
    this.element.append(this.state);
  }

  /**
   * @param {Question} question
   * @param {(approved: boolean, comment: string) => Promise<string>} answer
   */
  #ask({ title, tool, rows, facts, sandbox, allows_on_timeout }, answer) {
    const { words } = this;
    const comment = make("input", { maxlength: "2000", autocomplete: "off" });
    const buttons = ["approve", "deny"].map((name) => make("button", { class: name, part: name }, words[name]));
    for (const button of buttons) {
      button.addEventListener("click", () => {
        if (this.#holds > 0) return;
        this.error.textContent = "";
        this.#hold(answer(button === buttons[0], comment.value).then((fault) => this.error.append(fault)));
      });
    }
    this.controls.append(make("label", {}, words.comment, comment), ...buttons);
    if (allows_on_timeout) this.controls.prepend(make("p", { class: "warning" }, words.allows_on_timeout));
    const labelled = [
      ...facts.map(({ key, value }) => ({ key: words[key], value })),
      { key: words.tool, value: tool },
      ...sandbox.map(({ key, value }) => ({ key: `${words.sandbox} ${key}`, value })),
    ];
    const heading = make("h3", { id: this.card.request_id }, title ?? words.title);
    this.element.setAttribute("aria-labelledby", heading.id);
    this.element.append(heading, table("facts", labelled), table("arguments", rows));
    this.element.append(this.controls, this.error, this.deadline);
  }

  get isOpen() {
    return this.card.status === "pending";
  }

  /** @param {Card} card */
  update(card) {
    this.card = card;
    const asks = this.isOpen && card.question !== null && !card.answered;
    const waiting = card.question ? "answered" : "passed_on";
    const state = asks ? "" : this.words[this.isOpen ? waiting : card.status];
    const hadFocus = this.controls.matches(":focus-within");
    if (this.state.textContent !== state) this.state.textContent = state;
    this.element.dataset.status = card.status;
    this.controls.hidden = this.deadline.hidden = this.error.hidden = !asks;
    if (hadFocus && !asks) this.state.focus({ preventScroll: true });
  }

  /** Takes no answer for a moment. */
  settle() {
    this.#hold(new Promise((resolve) => setTimeout(resolve, SETTLE_MS)));
  }

  /** @param {Promise<unknown>} until */
  async #hold(until) {
    const mark = (/** @type {number} */ change) => {
      this.#holds += change;
      for (const button of this.controls.querySelectorAll("button")) button.ariaDisabled = String(this.#holds > 0);
    };
    mark(1);
    await until;
    mark(-1);
  }

  /** @param {number} now By the daemon's clock. */
  tick(now) {
    this.deadline.textContent = `${this.words.time_left} ${clockFace(Date.parse(this.card.expires_at) - now)}`;
  }
}
