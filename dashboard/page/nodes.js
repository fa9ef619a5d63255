// Draws the members and the guests.

import { badge, hint, html, table, verbatim } from "./dom.js";
import { count, duration, names, number } from "./format.js";
import { hears, peersOf } from "./links.js";
import { picture } from "./picture.js";

/** @import { NodeSummary, Snapshot } from "./types.js" */

const guestsAtFirst = 3;

/** @param {Snapshot} snapshot */
export function nodes(snapshot) {
  return html("div", { class: "nodes" }, picture(snapshot), html("div", {}, members(snapshot), guests(snapshot)));
}

/** @param {Snapshot} snapshot */
function members(snapshot) {
  const { status, silent } = snapshot;
  const rows = peersOf(snapshot).map((node) => {
    const peer = status.peers.find(({ addr }) => addr === node.addr);
    const answered = (node.member || node.name === status.name) && !silent?.includes(node.name);
    const counts = [node.guests, node.held, node.waiting].map((n) => (answered ? number(n) : "–"));
    return {
      key: node.name,
      cells: [
        [verbatim(node.name), " ", node.addr !== node.name && html("span", { class: "aside" }, node.addr)],
        [state(node, snapshot), !node.hears && peer?.problem && html("span", { class: "aside detail" }, peer.problem)],
        peer?.heard ? duration(peer.round_trip_ns / 1e6) : "–",
        ...counts,
      ],
    };
  });
  return table("members", ["Node", "State", "#Round trip", "#Guests", "#Held", "#Waiting"], rows);
}

/**
 * @param {NodeSummary} node
 * @param {Snapshot} snapshot
 */
function state(node, snapshot) {
  if (!node.hears) return badge(node.member ? "✕ member, out of reach" : "✕ out of reach", "bad");
  const missed = peersOf(snapshot).filter((other) => other !== node && other.hears && !hears(node, other));
  return html("span", {},
    node.member ? badge("✓ member", "good") : badge("! not in the view", "warn"),
    node.name === snapshot.status.tiebreaker && html("span", { class: "aside", title: "In an even split, its half goes on." }, " tiebreaker"),
    missed.length > 0 && html("span", { class: "aside detail" }, `does not hear ${names(missed.map((other) => other.name), 3)}`),
  );
}

/** @param {Snapshot} snapshot */
function guests(snapshot) {
  const listed = snapshot.nodes.filter((node) => node.host);
  const total = peersOf(snapshot).reduce((sum, node) => sum + node.guests, 0);
  if (!listed.length) return hint("No guests. A guest is a program that locks through a member.");
  const rows = listed.map((guest) => ({
    key: guest.name,
    cells: [verbatim(guest.name), verbatim(guest.host ?? ""), number(guest.held), number(guest.waiting)],
  }));
  const which = total > listed.length ? `The ${listed.length} busiest of ${count(total, "guest")}` : count(total, "guest");
  return html("details", { class: "guests" },
    html("summary", {}, html("strong", {}, which), html("span", { class: "aside" }, ` ${names(listed.map((guest) => guest.name), guestsAtFirst)}`)),
    table("guests", ["Guest", "Host", "#Held", "#Waiting"], rows),
  );
}
