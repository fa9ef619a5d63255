// Draws the holders and waiters of locks, and the leaders.

import { addressWith, searchLink } from "./address.js";
import { badge, hint, html, table, verbatim } from "./dom.js";
import { between, clock, compareNames, count, duration, names, number } from "./format.js";

/** @import { Claim, Lock, Snapshot } from "./types.js" */

const rowsAtFirst = 10;

/** A shorter wait does not move its lock up, so the rows of a busy cluster stay in place. */
const notableWait = 1000;

/** @type {Record<string, string>} */
const stateHelp = {
  reserved: "The name is taken without a hold, by an unfinished LockAll or by a hold that has just been ended.",
  lost: "The hold was lost and has not been unlocked, so it blocks the other callers on its node.",
};

/** @param {Lock} lock */
const holdersOf = (lock) => lock.claims.filter((claim) => claim.state !== "waiting");
/** @param {Lock} lock */
const waitersOf = (lock) => lock.claims.filter((claim) => claim.state === "waiting");

/**
 * @param {Snapshot} snapshot
 * @param {string} prefix
 */
export function matches({ holds, waits }, prefix) {
  return `${count(holds, "hold")} and ${count(waits, "wait")}${prefix ? " match" : " in all"}`;
}

/**
 * @param {Snapshot} snapshot
 * @param {import("./address.js").Choices} choices
 */
export function locks(snapshot, { prefix, order, all }) {
  const sorted = longestFirst(snapshot, order);
  if (!sorted.length) return empty(snapshot, prefix);
  const rows = (all ? sorted : sorted.slice(0, rowsAtFirst)).map((lock) => ({
    key: `${lock.claims[0]?.semaphore} ${lock.name}`,
    cells: [
      [searchLink(lock.name), lock.claims[0]?.semaphore && badge("semaphore")],
      claims(holdersOf(lock), lock.holders, snapshot.at) || html("span", { class: "aside" }, "nobody seen"),
      claims(waitersOf(lock), lock.waiters, snapshot.at),
    ],
  }));
  const toggle = html("a", { href: addressWith({ all: all ? "" : "1" }), "data-choice": "" }, all ? "Show fewer" : `Show ${sorted.length} locks`);
  return [
    table("locks", ["Name", "Held by", "Waiting"], rows),
    hint(sorted.length > rowsAtFirst && toggle, snapshot.truncated && " Only the longest holds and waits are listed. Search to find any other."),
  ];
}

/**
 * @param {Snapshot} snapshot
 * @param {string} order
 */
function longestFirst({ locks, at }, order) {
  /** @param {Claim[]} list */
  const age = ([oldest]) => (oldest ? between(oldest.since, at) : 0);
  /** @param {Lock} lock */
  const wait = (lock) => (order === "waits" && age(waitersOf(lock)) >= notableWait ? age(waitersOf(lock)) : 0);
  return [...(locks ?? [])].sort((a, b) => wait(b) - wait(a) || age(holdersOf(b)) - age(holdersOf(a)));
}

/**
 * @param {Snapshot} snapshot
 * @param {string} prefix
 */
function empty({ status, silent, holds, waits }, prefix) {
  /** @type {import("./dom.js").Child[]} */
  let words = ["Nobody holds or waits for a lock. A name exists only while it is in use. To see one here, try ", html("code", {}, "peerlock run hello -- sleep 60"), "."];
  if (holds + waits > 0) {
    words = ["The only holds and waits are those of leaders and shares."];
  } else if (!status.ready || silent) {
    words = ["No hold or wait is seen. Those of the members that do not answer are unknown."];
  } else if (prefix) {
    words = ["No name that begins with ", verbatim(prefix), " is held or waited for. Letter case counts. The timeline may have earlier holds."];
  }
  return html("p", { class: "empty" }, ...words);
}

/**
 * @param {Claim[]} listed
 * @param {number} total
 * @param {string} now
 */
function claims(listed, total, now) {
  const rest = total > listed.length && html("li", { class: "aside" }, `and ${number(total - listed.length)} more`);
  return total > 0 && html("ul", { class: "claims" }, listed.map((one) => html("li", {}, claim(one, now))), rest);
}

/**
 * @param {Claim} claim
 * @param {string} now
 */
function claim({ node, host, note, state, shared, fence, since }, now) {
  return [
    verbatim(node),
    host && html("span", { class: "aside" }, " via ", verbatim(host, "")),
    html("span", { class: "aside" }, " for "),
    html("time", { datetime: since, title: `since ${clock(since)}${fence ? `, fence ${fence}` : ""}` }, duration(between(since, now))),
    shared && badge("read"),
    stateHelp[state] && html("span", { class: "badge warn", title: stateHelp[state] }, `! ${state}`),
    " ",
    note && verbatim(note, "note"),
  ];
}

/**
 * @param {Snapshot} snapshot
 * @param {string} prefix
 */
export function leaders({ leaders, at }, prefix) {
  if (!leaders) return hint(prefix ? "No election matches the search." : "No call of Lead is seen.");
  const sorted = [...leaders].sort((a, b) => compareNames(a.name, b.name));
  return html("ul", { class: "entries" }, sorted.map((lock) => {
    const [leader] = holdersOf(lock);
    const standbys = waitersOf(lock).map((waiter) => waiter.node).sort();
    const standing = lock.waiters > standbys.length ? `${number(lock.waiters)} stand by` : `standing by: ${names(standbys)}`;
    return html("li", { "data-key": lock.name },
      searchLink(lock.name),
      html("div", {}, leader ? claim(leader, at) : badge("! no leader", "warn")),
      html("div", { class: "aside" }, lock.waiters ? standing : "nobody stands by"),
    );
  }));
}
