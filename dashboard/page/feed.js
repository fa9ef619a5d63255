// Polls the server, and knows how old its latest answer is.

/** The server gives up on its node after 4 s. */
const timeout = 6000;
const retryInterval = 1000;

/**
 * A Problem says why the latest poll failed. "server" means that the server did not answer, "node" that it has no node to
 * ask, and "search" that it refused this search.
 * @typedef {{kind: "server" | "node" | "search", text: string}} Problem
 */

/** @template T */
export class Feed {
  /** @type {T | undefined} The latest answer. It stays when later polls fail. */
  data;
  /** The prefix that the latest answer is about. */
  prefix = "";
  /** @type {Problem | undefined} */
  problem;

  #receivedAt = 0;
  #interval;
  #changed;
  /** @type {AbortController | undefined} */
  #running;

  /**
   * @param {number} interval The milliseconds between an answer and the next poll.
   * @param {() => void} changed Is called after each poll.
   */
  constructor(interval, changed) {
    this.#interval = interval;
    this.#changed = changed;
  }

  /** The milliseconds since the latest answer. The wall clock also counts the time for which a laptop has slept. */
  get age() {
    return Date.now() - this.#receivedAt;
  }

  /**
   * Polls with a new query until it is stopped.
   * @param {{data: string, prefix: string, span?: string}} query
   */
  async start(query) {
    this.stop();
    const { signal } = (this.#running = new AbortController());
    while (!signal.aborted) {
      const { data, problem } = await ask(query, signal);
      if (signal.aborted) return;
      this.problem = problem;
      if (!problem) {
        this.data = /** @type {T} */ (data);
        this.prefix = query.prefix;
        this.#receivedAt = Date.now();
      }
      queueMicrotask(this.#changed); // A fault in drawing one answer must not end the polls.
      await new Promise((resolve) => setTimeout(resolve, problem ? retryInterval : this.#interval));
    }
  }

  stop() {
    this.#running?.abort();
  }
}

/**
 * @param {Record<string, string>} query
 * @param {AbortSignal} stopped
 * @returns {Promise<{data?: unknown, problem?: Problem}>}
 */
async function ask(query, stopped) {
  const address = new URL(`?${new URLSearchParams(query)}`, location.href);
  address.username = address.password = ""; // Fetch refuses them, and the browser sends them anyway.
  try {
    const response = await fetch(address, { signal: AbortSignal.any([stopped, AbortSignal.timeout(timeout)]) });
    if (response.ok) return { data: await response.json() };
    const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
    const text = isOurs ? (await response.text()).trim().slice(0, 1000) : `the server answers with the status ${response.status}`;
    if (response.status === 400 || response.status === 429) return { problem: { kind: "search", text } };
    return { problem: { kind: response.status === 503 && isOurs ? "node" : "server", text } };
  } catch {
    return { problem: { kind: "server", text: "the server does not answer; check that its program runs, and any tunnel that leads to it" } };
  }
}
