// HTTP and JSON, over connections that are kept open.

import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { BusyError, LostError, PeerlockError, UnavailableError } from "./errors.mjs";

/** @import { Claim } from "./errors.mjs" */
/** @typedef {Omit<Claim, "since" | "fence"> & { since: string, fence?: string }} ClaimBody */
/**
 * The fields that the gateway's responses have.
 * @typedef {object} Body
 * @property {string[]} ids
 * @property {string} [fence]
 * @property {number} valid_ms
 * @property {{ id: string, valid_ms: number, lost?: string }[]} holds
 * @property {ClaimBody[]} claims
 * @property {ClaimBody} [leader]
 * @property {string} [code]
 * @property {string} message
 * @property {ClaimBody} [holder]
 */

/** The gateway answers a request for a lock within a second, and a query within one and a half. */
export const TIMEOUT_MS = 2000;

/**
 * @param {ClaimBody} body
 * @returns {Claim}
 */
export function claimOf({ since, fence, ...rest }) {
  return { ...rest, since: new Date(since), ...(fence && { fence: BigInt(fence) }) };
}

/** Sends requests to one gateway. */
export class Transport {
  #url;
  #prefix;
  #send;
  /** @type {https.RequestOptions} */
  #options;

  /**
   * @param {string} url
   * @param {string} token
   * @param {string | Uint8Array} [ca]
   */
  constructor(url, token, ca) {
    if (!/^[!-~]+$/.test(token)) {
      throw new TypeError("the gateway's token is missing or is not one line: pass token, or set PEERLOCK_TOKEN");
    }
    const socketPath = /^unix:(.+)/.exec(url)?.[1];
    const full = socketPath ? "http://localhost" : url.includes("://") ? url : `http://${url}`;
    if (!URL.canParse(full) || !/^https?:/i.test(full)) {
      throw new TypeError(`the gateway's URL is ${url}: give http://HOST:PORT, https://HOST:PORT or unix:PATH`);
    }
    const { protocol, hostname, port, pathname } = new URL(full);
    if (protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname)) {
      throw new TypeError(`${url} is not on loopback, so the token would be sent in the clear: use https`);
    }
    const module = protocol === "https:" ? https : http;
    this.#url = url;
    this.#prefix = pathname.replace(/\/$/, "");
    this.#send = module.request;
    this.#options = {
      hostname: hostname.replace(/^\[|\]$/g, ""),
      port,
      socketPath,
      ca: ca && Buffer.from(ca),
      agent: new module.Agent({ keepAlive: true }),
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    };
  }

  /**
   * Sends a POST, or a GET if there is no body. Every request of this package is safe to repeat.
   * @param {string} path
   * @param {object} [body]
   * @param {{ timeoutMs?: number, signal?: AbortSignal }} [options]
   * @returns {Promise<Body>}
   */
  async request(path, body, { timeoutMs = TIMEOUT_MS, signal } = {}) {
    signal?.throwIfAborted();
    const method = body ? "POST" : "GET";
    const request = this.#send({ ...this.#options, method, path: this.#prefix + path, signal });
    // After a blocked event loop, timers run before a response that has arrived meanwhile is read.
    let settled = false;
    const expire = () => settled || request.destroy(new Error("timed out"));
    const timer = setTimeout(() => setImmediate(expire), timeoutMs);
    let status, answer;
    try {
      /** @type {http.IncomingMessage} */
      const response = await new Promise((resolve, reject) => {
        request.on("response", resolve).on("error", reject).end(JSON.stringify(body));
      });
      [status, answer] = [response.statusCode ?? 0, await text(response)];
    } catch (cause) {
      signal?.throwIfAborted();
      const { code = "", message } = /** @type {NodeJS.ErrnoException} */ (cause);
      if (request.reusedSocket && ["ECONNRESET", "EPIPE"].includes(code)) {
        return this.request(path, body, { timeoutMs, signal }); // The gateway has closed the connection meanwhile.
      }
      if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
        throw new PeerlockError(`cannot trust the gateway at ${this.#url}: ${message}; pass its ca`, "", { cause });
      }
      throw new UnavailableError(`cannot reach the gateway at ${this.#url}: ${message || code}`, "unreachable", { cause });
    } finally {
      settled = true;
      clearTimeout(timer);
    }
    return this.#decode(status, answer);
  }

  /**
   * @param {number} status
   * @param {string} answer
   */
  #decode(status, answer) {
    const body = parse(answer);
    if (!body || (status >= 300 && !body.code)) {
      const start = JSON.stringify(answer.slice(0, 100));
      const message = `${this.#url} answered ${status} with ${start}: check that it is a peerlock gateway`;
      throw status >= 500 ? new UnavailableError(message, "unreachable") : new PeerlockError(message, "");
    }
    switch (body.code) {
      case undefined:
        return body;
      case "busy":
        throw new BusyError(body.message, body.holder && claimOf(body.holder));
      case "lost":
        throw new LostError(body.message);
      case "closed":
      case "unavailable":
      case "unknown_id":
        throw new UnavailableError(body.message, body.code);
      default:
        throw new PeerlockError(body.message, body.code);
    }
  }
}

/**
 * @param {string} answer
 * @returns {Body | undefined}
 */
function parse(answer) {
  try {
    return answer.startsWith("{") ? JSON.parse(answer) : undefined;
  } catch {
    return undefined;
  }
}
