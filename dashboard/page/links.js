// Works out who hears whom.

import { isolated, names } from "./format.js";

/** @import { NodeSummary, Snapshot } from "./types.js" */

/**
 * A Link joins two nodes whose hearing is known. If it works one way only, a is the node that does not hear.
 * @typedef {{a: NodeSummary, b: NodeSummary, state: "up" | "one-way" | "dead"}} Link
 */

const mostProblems = 3;

/**
 * Returns the nodes that are not guests.
 * @param {Snapshot} snapshot
 */
export function peersOf(snapshot) {
  return snapshot.nodes.filter((node) => !node.host);
}

/**
 * @param {NodeSummary} listener
 * @param {NodeSummary} speaker
 */
export function hears(listener, speaker) {
  return listener.hears?.includes(speaker.name) ?? false;
}

/**
 * Reports whether a node hears one that the page cannot name, because no node that could name it has answered.
 * @param {NodeSummary} listener
 */
export function hearsStranger(listener) {
  return listener.hears?.includes("") ?? false;
}

/**
 * @param {NodeSummary[]} peers
 * @returns {Link[]}
 */
export function linksAmong(peers) {
  const known = peers.filter((node) => node.hears);
  return known.flatMap((a, i) =>
    known.slice(i + 1).map((b) => {
      if (hears(a, b) === hears(b, a)) return { a, b, state: hears(a, b) ? "up" : "dead" };
      return hears(a, b) ? { a: b, b: a, state: "one-way" } : { a, b, state: "one-way" };
    }),
  );
}

/**
 * Returns what is wrong with the links, each with its remedy.
 * @param {Snapshot} snapshot
 */
export function linkProblems(snapshot) {
  const peers = peersOf(snapshot);
  const unheard = peers.filter((node) => !node.hears).map((node) => node.name);
  const broken = linksAmong(peers).filter((link) => link.state !== "up");
  const problems = broken.slice(0, mostProblems).map(({ a, b, state }) => {
    const [x, y] = [isolated(a.name), isolated(b.name)];
    return `${state === "dead" ? `${x} and ${y} do not hear each other` : `${x} does not hear ${y}`}; check the network and firewalls between them`;
  });
  if (broken.length > mostProblems) problems.push(`${broken.length - mostProblems} more links are down; the picture below has them all`);
  if (unheard.length) {
    const [verb, them] = unheard.length === 1 ? ["is", "it"] : ["are", "them"];
    const betterConnected = peers.filter(hearsStranger).map((node) => node.name);
    problems.unshift(betterConnected.length
      ? `${names(unheard)} ${verb} out of reach, but more nodes are heard from ${names(betterConnected)}; check the links of ${isolated(snapshot.status.name)}`
      : `${names(unheard)} ${verb} out of reach: stopped, paused or cut off; restart ${them}, restore contact, or take ${them} out of Join`);
  }
  return problems;
}
