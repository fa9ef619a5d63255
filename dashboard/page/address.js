// Keeps what the reader has chosen in the page's address, so that a link shows others the same.

import { html, verbatim } from "./dom.js";

/** @typedef {{prefix: string, order: string, span: string, all: string}} Choices */

/** The first value of each list is its default. */
const allowed = { order: ["waits", "holds"], span: ["5m", "1h", "24h", "7d"], all: ["", "1"] };

/** @returns {Choices} */
export function readChoices() {
  const query = new URLSearchParams(location.search);
  /** @param {keyof allowed} key */
  const choice = (key) => allowed[key].find((value) => value === query.get(key)) ?? allowed[key][0];
  return { prefix: query.get("prefix") ?? "", order: choice("order"), span: choice("span"), all: choice("all") };
}

/**
 * Returns the page's address with some choices changed.
 * @param {Partial<Choices>} changes
 */
export function addressWith(changes) {
  /** @type {Record<string, string[]>} */
  const defaults = { ...allowed, prefix: [""] };
  const chosen = Object.entries({ ...readChoices(), ...changes }).filter(([key, value]) => value !== defaults[key][0]);
  const address = new URL(location.href);
  address.search = new URLSearchParams(chosen).toString();
  address.hash = "";
  return address.href;
}

/**
 * Returns a name as a link that searches for it.
 * @param {string} name
 */
export function searchLink(name, prefix = name) {
  return html("a", { href: addressWith({ prefix }), "data-choice": "" }, verbatim(name));
}
