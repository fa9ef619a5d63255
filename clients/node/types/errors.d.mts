export type Claim = {
    name: string;
    /**
     * The node that made the call. For a client, that is its gateway.
     */
    node: string;
    state: "held" | "waiting" | "reserved" | "lost";
    since: Date;
    note?: string;
    fence?: bigint;
    shared?: boolean;
    semaphore?: boolean;
};
/**
 * One caller's hold on a name, or its wait for one.
 * @typedef {object} Claim
 * @property {string} name
 * @property {string} node The node that made the call. For a client, that is its gateway.
 * @property {"held" | "waiting" | "reserved" | "lost"} state
 * @property {Date} since
 * @property {string} [note]
 * @property {bigint} [fence]
 * @property {boolean} [shared]
 * @property {boolean} [semaphore]
 */
/** A call has failed. */
export declare class PeerlockError extends Error {
    code: string;
    /**
     * @param {string} message
     * @param {string} code One of the codes in the gateway's OpenAPI description, or "unreachable".
     * @param {ErrorOptions} [options]
     */
    constructor(message: string, code: string, options?: ErrorOptions);
}
/** The name is taken, or the wait has run out. */
export declare class BusyError extends PeerlockError {
    holder: Claim | undefined;
    /**
     * @param {string} message
     * @param {Claim} [holder]
     */
    constructor(message: string, holder?: Claim);
}
/** A hold has ended. Somebody else may have the name. */
export declare class LostError extends PeerlockError {
    /**
     * @param {string} message
     * @param {ErrorOptions} [options]
     */
    constructor(message: string, options?: ErrorOptions);
}
/** The gateway cannot be reached, or its cluster cannot grant. */
export declare class UnavailableError extends PeerlockError {
}
