export { BusyError, LostError, PeerlockError, UnavailableError } from "./errors.mjs";
export type Claim = import("./errors.mjs").Claim;
export type LockOptions = {
    /**
     * The wait throws a BusyError after this long. With 0 it is a try.
     */
    timeoutMs?: number;
    /**
     * Take a read lock.
     */
    shared?: boolean;
    /**
     * Take one of this many slots of a semaphore.
     */
    limit?: number;
    /**
     * Pick one runner for a tick: other calls throw a BusyError for this long. The call
     * throws an UnavailableError if the gateway has not answered within half of it, since it could then run the tick again.
     */
    onceMs?: number;
    /**
     * Others see it beside the hold. The default is the machine's name and the process id.
     */
    note?: string;
    /**
     * Ends the wait, and not the hold.
     */
    signal?: AbortSignal;
};
export type Hold = {
    name: string;
    /**
     * Send it with each write, and have the store refuse one below the highest it has seen.
     */
    fence: bigint;
    /**
     * Fires with a LostError when the hold ends. Reading it reads the clock, so it is right
     * even straight after a pause or a blocked event loop.
     */
    signal: AbortSignal;
    /**
     * How long nobody else can be granted the name, or 0 once the hold has ended.
     */
    remainingMs: number;
    /**
     * Frees the name, and throws a LostError if the hold was lost first. A second
     * call does nothing.
     */
    unlock: () => Promise<void>;
};
/** Takes locks through one gateway. */
export declare class Client {
    #private;
    /**
     * @param {object} [options]
     * @param {string} [options.url] It is http://HOST:PORT on loopback, https://HOST:PORT or unix:PATH. The default is
     *   PEERLOCK_GATEWAY, and then http://127.0.0.1:7949.
     * @param {string} [options.token] The default is PEERLOCK_TOKEN.
     * @param {string | Uint8Array} [options.ca] The authority to trust, in PEM form.
     */
    constructor(options?: {
        url?: string;
        token?: string;
        ca?: string | Uint8Array;
    });
    /**
     * Waits for a lock. Locks are not reentrant. It throws an UnavailableError if the gateway is away for 10 s, or until
     * the timeout.
     * @param {string} name
     * @param {LockOptions} [options]
     * @returns {Promise<Hold>}
     */
    lock(name: string, options?: LockOptions): Promise<Hold>;
    /**
     * Takes a lock, calls work, and unlocks. If the hold was lost meanwhile it throws a LostError, whose cause is what
     * work threw.
     * @template T
     * @param {string} name
     * @param {(hold: Hold) => T | Promise<T>} work
     * @param {LockOptions} [options]
     * @returns {Promise<T>}
     */
    withLock<T>(name: string, work: (hold: Hold) => T | Promise<T>, options?: LockOptions): Promise<T>;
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
    lead<T>(name: string, work: (hold: Hold) => T | Promise<T>, options?: Pick<LockOptions, "note" | "signal">): Promise<T>;
    /**
     * Returns the exclusive holder of a name. Use it to find the leader, and never to decide who may act.
     * @param {string} name
     * @returns {Promise<Claim | undefined>}
     */
    leader(name: string): Promise<Claim | undefined>;
    /**
     * Returns who holds a name, and then who waits for it, as far as the members that answer know.
     * @param {string} name
     * @returns {Promise<Claim[]>}
     */
    claims(name: string): Promise<Claim[]>;
}
