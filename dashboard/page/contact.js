// Says how fresh the picture is, and why it has stopped.

import { html } from "./dom.js";
import { clock, duration } from "./format.js";

/** @import { Feed } from "./feed.js" */
/** @typedef {Feed<import("./types.js").Snapshot>} Present */

/** A poll takes up to two seconds while a member is silent, and one second passes between polls. */
const slowAge = 3500;

/**
 * Reports whether the page has lost its node, or its server.
 * @param {Present} feed
 * @param {boolean} paused
 */
export function isStale(feed, paused) {
  return !paused && feed.problem !== undefined && feed.problem.kind !== "search";
}

/**
 * @param {Present} feed
 * @param {boolean} paused
 */
export function freshness(feed, paused) {
  const age = `${duration(Math.max(feed.age, 1000))} old`;
  if (!feed.data) return "Connecting…";
  if (paused) return html("span", { class: "warn" }, `Paused, ${age}`);
  if (isStale(feed, paused)) return html("span", { class: "bad" }, `✕ No contact, ${age}`);
  if (feed.age > slowAge) return html("span", { class: "warn" }, `Waiting, ${age}`);
  return html("span", { class: "good" }, "● Live");
}

/** @param {Present} feed */
export function contactLost({ problem, data, age }) {
  const what = problem?.kind === "node" ? "The page has lost its node" : "The page has lost its server";
  const since = data && [
    `What you see is from ${clock(Date.now() - age)}`,
    html("span", { "aria-hidden": "true" }, `, ${duration(Math.max(age, 1000))} ago`), // A screen reader would repeat it each second.
    ". ",
  ];
  return html("div", {},
    html("p", {}, html("strong", {}, `✕ ${what}. `), since, "It keeps trying, and comes back by itself."),
    html("p", { class: "aside" }, problem?.text),
  );
}
