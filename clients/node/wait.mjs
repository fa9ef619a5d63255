// The wait for a lock.

import { setTimeout as sleep } from "node:timers/promises";
import { BusyError, LostError, UnavailableError } from "./errors.mjs";
import { Lease, Renewer, stopwatch } from "./lease.mjs";

/** @import { Transport } from "./transport.mjs" */
/** @typedef {{ name: string, note: string, shared?: boolean, limit?: number, once_ms?: number }} Fields */

/** A call gives up when the gateway has been away for this long. */
const PATIENCE_MS = 10_000;
const RETRY_PAUSE_MS = 50;
/** A grant whose request took longer than this is renewed before it is used. */
const FRESH_MS = 50;

/** What the calls of one client share. */
export class Gateway {
  /** @type {string[]} */
  ids = [];

  /** @param {Transport} transport */
  constructor(transport) {
    this.transport = transport;
    this.renewer = new Renewer(transport);
  }
}

/** One wait for a lock. It repeats a request with the same id until it learns that the id's call is over. */
export class Wait {
  #gateway;
  #fields;
  #deadline;
  #signal;
  /** @type {{ id: string, wait_ms?: number } | undefined} */
  #call;
  /** This says that the gateway has answered for the call. */
  #started = false;
  #age = stopwatch();
  /** This counts the failures since the gateway last answered for the call. */
  #failures = 0;
  #giveUp = Infinity;
  /** This says that an earlier call may have won the window of once. */
  #inDoubt = false;

  /**
   * @param {Gateway} gateway
   * @param {Fields} fields
   * @param {number} timeoutMs
   * @param {AbortSignal} [signal]
   */
  constructor(gateway, fields, timeoutMs, signal) {
    this.#gateway = gateway;
    this.#fields = fields;
    this.#deadline = performance.now() + timeoutMs;
    this.#signal = signal;
  }

  async run() {
    if (this.#fields.once_ms) {
      this.#gateway.ids = []; // A stale id would put the call in doubt.
    }
    try {
      for (;;) {
        try {
          const grant = await this.#request();
          if (grant) {
            return grant;
          }
          [this.#failures, this.#giveUp] = [0, Infinity];
        } catch (error) {
          await this.#recover(error);
        }
      }
    } catch (error) {
      if (!(error instanceof BusyError)) {
        await this.#abandon(); // The grant may be on its way.
      } else if (this.#inDoubt) {
        const why = "the gateway failed during the call, which may have used up the window";
        throw new UnavailableError(`lock ${JSON.stringify(this.#fields.name)}: ${why}`, "unavailable", { cause: error });
      }
      throw error;
    }
  }

  async #request() {
    const call = (this.#call ??= await this.#newCall());
    const { name } = this.#fields;
    // Repeating the request renews a grant.
    for (const last of [false, true]) {
      this.#checkStart();
      const elapsed = stopwatch();
      const body = { ...this.#fields, ...call };
      const { fence, valid_ms } = await this.#gateway.transport.request("/v1/lock", body, { signal: this.#signal });
      this.#checkStart();
      this.#started = true;
      if (!fence) {
        return undefined;
      }
      if (elapsed() < valid_ms && (last || elapsed() < FRESH_MS)) {
        const lease = new Lease(name, () => valid_ms - elapsed());
        this.#gateway.renewer.add(call.id, lease);
        return { id: call.id, fence: BigInt(fence), lease };
      }
    }
    throw new UnavailableError(`lock ${JSON.stringify(name)}: the grant ran out on its way from the gateway`, "unreachable");
  }

  /** Refuses a call of once that may have reached the gateway after another runner's window had ended. */
  #checkStart() {
    const { name, once_ms } = this.#fields;
    if (once_ms && once_ms > 0 && !this.#started && this.#age() > once_ms / 2) {
      const why = "the gateway did not answer within half of the window, so the tick may have run elsewhere";
      throw new UnavailableError(`lock ${JSON.stringify(name)}: ${why}`, "unavailable");
    }
  }

  async #newCall() {
    this.#started = false;
    let id;
    while (!(id = this.#gateway.ids.pop())) {
      const { ids } = await this.#gateway.transport.request("/v1/ids", {}, { signal: this.#signal });
      this.#gateway.ids = ids;
    }
    const left = Math.max(Math.ceil(this.#deadline - performance.now()), 0);
    return { id, wait_ms: left < Infinity ? left : undefined };
  }

  /**
   * Prepares the next request, or throws the error.
   * @param {unknown} error
   */
  async #recover(error) {
    if (this.#signal?.aborted || !(error instanceof UnavailableError || error instanceof LostError)) {
      throw error;
    }
    const now = performance.now();
    this.#giveUp = Math.min(this.#giveUp, now + PATIENCE_MS, Math.max(this.#deadline, now + RETRY_PAUSE_MS));
    if (error.code === "unavailable" || now >= this.#giveUp) {
      throw new UnavailableError(error.message, error.code, { cause: error.cause });
    }
    if (error.code !== "unreachable" && this.#call) {
      this.#inDoubt = Boolean(this.#fields.once_ms);
      this.#gateway.ids = [];
      await this.#abandon();
    }
    if (++this.#failures > 1) {
      await sleep(RETRY_PAUSE_MS);
    }
  }

  async #abandon() {
    const call = this.#call;
    this.#call = undefined;
    if (call) {
      await this.#gateway.renewer.unlock(call.id);
    }
  }
}
