// Distributed locks through a peerlock gateway.

import { hostname } from "node:os";
import { LostError, UnavailableError } from "./errors.mjs";
import { claimOf, Transport } from "./transport.mjs";
import { Gateway, Wait } from "./wait.mjs";

export { BusyError, LostError, PeerlockError, UnavailableError } from "./errors.mjs";

/** @typedef {import("./errors.mjs").Claim} Claim */

/**
 * Give at most one of shared, limit and onceMs.
 * @typedef {object} LockOptions
 * @property {number} [timeoutMs] The wait throws a BusyError after this long. With 0 it is a try.
 * @property {boolean} [shared] Take a read lock.
 * @property {number} [limit] Take one of this many slots of a semaphore.
 * @property {number} [onceMs] Pick one runner for a tick: other calls throw a BusyError for this long. The call
 *   throws an UnavailableError if the gateway has not answered within half of it, since it could then run the tick again.
 * @property {string} [note] Others see it beside the hold. The default is the machine's name and the process id.
 * @property {AbortSignal} [signal] Ends the wait, and not the hold.
 */

/**
 * One grant of a lock. It is renewed, and keeps the process alive, until it is unlocked or lost.
 * @typedef {object} Hold
 * @property {string} name
 * @property {bigint} fence Send it with each write, and have the store refuse one below the highest it has seen.
 * @property {AbortSignal} signal Fires with a LostError when the hold ends. Reading it reads the clock, so it is right
 *   even straight after a pause or a blocked event loop.
 * @property {number} remainingMs How long nobody else can be granted the name, or 0 once the hold has ended.
 * @property {() => Promise<void>} unlock Frees the name, and throws a LostError if the hold was lost first. A second
 *   call does nothing.
 */

/**
 * Refuses options that would otherwise be ignored.
 * @param {unknown} options
 * @param {string[]} known
 */
function checkOptions(options, known) {
  if (typeof options !== "object" || options === null) {
    throw new TypeError(`the options must be an object, with any of ${known.join(", ")}`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown) {
    throw new TypeError(`there is no option ${unknown}: use ${known.join(", ")}`);
  }
}

/** Takes locks through one gateway. */
export class Client {
  #gateway;

  /**
   * @param {object} [options]
   * @param {string} [options.url] It is http://HOST:PORT on loopback, https://HOST:PORT or unix:PATH. The default is
   *   PEERLOCK_GATEWAY, and then http://127.0.0.1:7949.
   * @param {string} [options.token] The default is PEERLOCK_TOKEN.
   * @param {string | Uint8Array} [options.ca] The authority to trust, in PEM form.
   */
  constructor(options = {}) {
    checkOptions(options, ["url", "token", "ca"]);
    const { url = process.env.PEERLOCK_GATEWAY, token = process.env.PEERLOCK_TOKEN, ca } = options;
    const unquoted = url?.trim().replace(/^["']|["']$/g, ""); // Some readers of env files leave the quotes.
    this.#gateway = new Gateway(new Transport(unquoted || "http://127.0.0.1:7949", token?.trim() ?? "", ca));
  }

  /**
   * Waits for a lock. Locks are not reentrant. It throws an UnavailableError if the gateway is away for 10 s, or until
   * the timeout.
   * @param {string} name
   * @param {LockOptions} [options]
   * @returns {Promise<Hold>}
   */
  async lock(name, options = {}) {
    checkOptions(options, ["timeoutMs", "shared", "limit", "onceMs", "note", "signal"]);
    const { timeoutMs = Infinity, shared, limit, onceMs, note = `${hostname()}/${process.pid}`, signal } = options;
    if (typeof timeoutMs !== "number" || !(timeoutMs >= 0)) {
      throw new RangeError(`timeoutMs is ${timeoutMs}: give a number from 0 up`);
    }
    if ([limit, onceMs].some((value) => value !== undefined && !Number.isInteger(value))) {
      throw new RangeError("limit and onceMs must be whole numbers"); // JSON would turn NaN into null, which is no value.
    }
    const fields = { name, note, shared, limit, once_ms: onceMs };
    const { id, fence, lease } = await new Wait(this.#gateway, fields, timeoutMs, signal).run();
    let unlocked = false;
    return {
      name,
      fence,
      signal: lease.signal,
      get remainingMs() {
        return lease.left();
      },
      unlock: async () => {
        if (unlocked) {
          return;
        }
        unlocked = true;
        const lost = lease.signal.reason;
        lease.end("it was unlocked");
        await this.#gateway.renewer.unlock(id);
        if (lost) {
          throw lost;
        }
      },
    };
  }

  /**
   * Takes a lock, calls work, and unlocks. If the hold was lost meanwhile it throws a LostError, whose cause is what
   * work threw.
   * @template T
   * @param {string} name
   * @param {(hold: Hold) => T | Promise<T>} work
   * @param {LockOptions} [options]
   * @returns {Promise<T>}
   */
  async withLock(name, work, options) {
    if (typeof work !== "function") {
      throw new TypeError("the second argument must be the function to run, and the options come after it");
    }
    const { outcome, lost } = await under(await this.lock(name, options), work);
    if (lost) {
      await outcome.catch((cause) => {
        throw cause === lost ? lost : new LostError(lost.message, { cause });
      });
      throw lost;
    }
    return outcome;
  }

  /**
   * Waits until this caller leads, and calls work, which should return when its hold's signal fires. After a loss it
   * waits to lead again, for however long the gateway is away. If work returns while this caller still leads, it resigns
   * and returns the result.
   * @template T
   * @param {string} name
   * @param {(hold: Hold) => T | Promise<T>} work
   * @param {Pick<LockOptions, "note" | "signal">} [options]
   * @returns {Promise<T>}
   */
  async lead(name, work, options) {
    for (;;) {
      options?.signal?.throwIfAborted();
      let hold;
      try {
        hold = await this.lock(name, options);
      } catch (error) {
        // A wait with no timeout gets the code "unavailable" only if the cluster refuses it.
        if (error instanceof UnavailableError && error.code !== "unavailable") {
          continue;
        }
        throw error;
      }
      const { outcome, lost } = await under(hold, work);
      if (!lost) {
        return outcome;
      }
    }
  }

  /**
   * Returns the exclusive holder of a name. Use it to find the leader, and never to decide who may act.
   * @param {string} name
   * @returns {Promise<Claim | undefined>}
   */
  async leader(name) {
    const { leader } = await this.#gateway.transport.request(`/v1/leader?name=${encodeURIComponent(name)}`);
    return leader && claimOf(leader);
  }

  /**
   * Returns who holds a name, and then who waits for it, as far as the members that answer know.
   * @param {string} name
   * @returns {Promise<Claim[]>}
   */
  async claims(name) {
    const { claims } = await this.#gateway.transport.request(`/v1/claims?name=${encodeURIComponent(name)}`);
    return claims.map(claimOf);
  }
}

/**
 * Calls work, and then unlocks. It returns the settled outcome of work, and an error if this hold was lost meanwhile.
 * @template T
 * @param {Hold} hold
 * @param {(hold: Hold) => T | Promise<T>} work
 * @returns {Promise<{ outcome: Promise<T>, lost?: LostError }>}
 */
async function under(hold, work) {
  const outcome = (async () => work(hold))();
  await Promise.allSettled([outcome]);
  return { outcome, lost: await hold.unlock().catch((lost) => lost) };
}
