// The errors and the plain data of the package.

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
export class PeerlockError extends Error {
  /**
   * @param {string} message
   * @param {string} code One of the codes in the gateway's OpenAPI description, or "unreachable".
   * @param {ErrorOptions} [options]
   */
  constructor(message, code, options) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

/** The name is taken, or the wait has run out. */
export class BusyError extends PeerlockError {
  /**
   * @param {string} message
   * @param {Claim} [holder]
   */
  constructor(message, holder) {
    super(message, "busy");
    this.holder = holder;
  }
}

/** A hold has ended. Somebody else may have the name. */
export class LostError extends PeerlockError {
  /**
   * @param {string} message
   * @param {ErrorOptions} [options]
   */
  constructor(message, options) {
    super(message, "lost", options);
  }
}

/** The gateway cannot be reached, or its cluster cannot grant. */
export class UnavailableError extends PeerlockError {}
