const DAEMON = new URL(".", /** @type {HTMLScriptElement} */ (document.currentScript).src);
export const CALL_PATIENCE_MS = 20_000;
// An idle stream still sends a line every 15 s.
const STREAM_PATIENCE_MS = 45_000;

/** The calls of one user's session, with a token that is replaced when the daemon refuses it. */
export class Session {
  /** @type {Promise<string> | undefined} */
  #token;
  #newToken;

  /** @param {() => Promise<string>} newToken */
  constructor(newToken) {
    this.#newToken = newToken;
  }

  /**
   * @param {string} path
   * @param {RequestInit} [options]
   */
  async call(path, options) {
    const response = await this.#send(path, options);
    return response.status === 401 ? this.#send(path, options) : response;
  }

  /**
   * @param {string} path
   * @param {RequestInit} [options]
   */
  async #send(path, options) {
    const token = await (this.#token ??= this.#newToken()).catch((error) => {
      this.#token = undefined;
      throw error;
    });
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const signal = AbortSignal.timeout(CALL_PATIENCE_MS);
    const response = await fetch(new URL(path, DAEMON), { signal, ...options, headers, credentials: "omit" });
    if (response.status === 401) this.#token = undefined;
    return response;
  }

  /**
   * Calls `changed` once the stream is open and after each event, until the stream ends.
   * @param {AbortSignal} stop
   * @param {() => Promise<void>} changed
   */
  async follow(stop, changed) {
    const own = new AbortController();
    const abort = () => own.abort();
    let silence = setTimeout(abort, STREAM_PATIENCE_MS);
    try {
      const response = await this.call("v1/events", { signal: AbortSignal.any([stop, own.signal]) });
      if (!response.ok || !response.body) throw new Error(`the daemon answered ${response.status}`);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      await changed();
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        clearTimeout(silence);
        silence = setTimeout(abort, STREAM_PATIENCE_MS);
        if (/[^:\s]/.test(chunk.value)) await changed();
      }
    } finally {
      clearTimeout(silence);
      abort();
    }
  }
}
