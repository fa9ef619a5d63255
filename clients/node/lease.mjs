// Client leases, and their renewal. They keep rule C5 of peerlock's protocol.

import { LostError } from "./errors.mjs";
import { TIMEOUT_MS } from "./transport.mjs";

/** @import { Transport } from "./transport.mjs" */

/** This is the most ids that the gateway takes in one request. */
const MAX_RENEWALS = 1000;
/** A timer does not count suspend, so each is kept short. */
const MAX_SLEEP_MS = 100;

/**
 * Returns a function that says how many milliseconds have passed since this call. Node's monotonic clock stops in a
 * suspend, and the wall clock can be set back, so it goes by whichever has run further.
 */
export function stopwatch() {
  const [monotonic, wall] = [performance.now(), Date.now()];
  return () => Math.max(performance.now() - monotonic, Date.now() - wall);
}

/** The time for which one hold is certain. */
export class Lease {
  #name;
  #left;
  #controller = new AbortController();
  #ended = false;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;

  /**
   * @param {string} name
   * @param {() => number} left Says how many milliseconds are left.
   */
  constructor(name, left) {
    this.#name = name;
    this.#left = left;
    /** @type {AbortSignal} */
    this.signal = this.#controller.signal;
    // No timer runs while the event loop is blocked, so whoever reads the signal reads the clock too.
    for (const property of ["aborted", "reason", "throwIfAborted"]) {
      Object.defineProperty(this.signal, property, {
        get: () => {
          this.left();
          return Reflect.get(AbortSignal.prototype, property, this.signal);
        },
      });
    }
    this.#watch();
  }

  /** Returns the milliseconds that are left, or 0 once the hold has ended. */
  left() {
    const left = this.#ended ? 0 : this.#left();
    if (left <= 0) {
      this.end("it was not renewed in time, because the event loop was blocked or the gateway was away");
    }
    return Math.max(left, 0);
  }

  /** @param {() => number} left */
  extend(left) {
    const before = this.left();
    if (before > 0 && left() > before) {
      this.#left = left;
    }
  }

  /** @param {string} why */
  end(why) {
    if (!this.#ended) {
      this.#ended = true;
      clearTimeout(this.#timer);
      this.#controller.abort(new LostError(`lock ${JSON.stringify(this.#name)}: hold lost: ${why}`));
    }
  }

  #watch() {
    const left = this.left();
    if (left > 0) {
      this.#timer = setTimeout(() => this.#watch(), Math.min(left, MAX_SLEEP_MS));
    }
  }
}

/** Renews all holds of a client together. */
export class Renewer {
  #transport;
  /** @type {Map<string, Lease>} */
  #leases = new Map();
  #due = Infinity;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;

  /** @param {Transport} transport */
  constructor(transport) {
    this.#transport = transport;
  }

  /**
   * @param {string} id
   * @param {Lease} lease
   */
  add(id, lease) {
    this.#leases.set(id, lease);
    this.#schedule(lease.left());
  }

  /**
   * Ends a call. If the gateway cannot be told, it frees the name a lease after the last renewal.
   * @param {string} id
   */
  async unlock(id) {
    this.#leases.delete(id);
    await this.#transport.request("/v1/unlock", { id }, { timeoutMs: TIMEOUT_MS / 2 }).catch(() => {});
  }

  /**
   * Has a renewal sent within a fifth of the time that a hold has left, which leaves room for several more.
   * @param {number} left
   */
  #schedule(left) {
    const delay = Math.min(Math.max(left / 5, 10), 1000);
    if (performance.now() + delay < this.#due) {
      this.#due = performance.now() + delay;
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#renewAll(), delay).unref();
    }
  }

  async #renewAll() {
    this.#due = Infinity;
    const ids = [...this.#leases.keys()].filter((id) => this.#keep(id) > 0);
    for (let first = 0; first < ids.length; first += MAX_RENEWALS) {
      // After a failure the holds run out, unless a later renewal succeeds.
      await this.#renew(ids.slice(first, first + MAX_RENEWALS)).catch(() => {});
    }
    for (const left of ids.map((id) => this.#keep(id)).filter((left) => left > 0)) {
      this.#schedule(left);
    }
  }

  /**
   * Returns the milliseconds that a hold has left, and forgets it if it has none.
   * @param {string} id
   */
  #keep(id) {
    const left = this.#leases.get(id)?.left() ?? 0;
    if (left <= 0) {
      this.#leases.delete(id);
    }
    return left;
  }

  /** @param {string[]} ids */
  async #renew(ids) {
    // A connection may have gone silent, so there must be time left to try another.
    const timeoutMs = Math.min(Math.max(50, ...ids.map((id) => this.#keep(id) / 2)), TIMEOUT_MS);
    const elapsed = stopwatch();
    const { holds } = await this.#transport.request("/v1/renew", { ids }, { timeoutMs });
    for (const { id, valid_ms, lost } of holds) {
      if (lost) {
        this.#leases.get(id)?.end(lost);
      } else {
        this.#leases.get(id)?.extend(() => valid_ms - elapsed());
      }
    }
  }
}
