// Draws who hears whom: as a ring for a few nodes, and as a grid for many.

import { html, svg } from "./dom.js";
import { count, isolated, shorten } from "./format.js";
import { hears, hearsStranger, linkProblems, linksAmong, peersOf } from "./links.js";

/** @import { NodeSummary, Snapshot } from "./types.js" */
/** @typedef {{x: number, y: number}} Point */

const largestRing = 8;
const height = 250;

/** @param {Snapshot} snapshot */
export function picture(snapshot) {
  const peers = peersOf(snapshot);
  const problems = linkProblems(snapshot).map((text) => text.split("; ")[0]);
  const label = `Who hears whom: ${problems.join(". ") || "every node hears every other"}.`;
  const [drawing, key] = peers.length > largestRing
    ? [grid(peers), "Each row is what one node hears: ● heard, ✕ not heard, blank if unknown."]
    : [ring(peers), "Solid: both ends hear each other. ✕: they do not."];
  drawing.setAttribute("role", "img");
  drawing.setAttribute("aria-label", label);
  return html("figure", { class: "picture" }, drawing, html("figcaption", {}, key));
}

/**
 * Puts the nodes that are heard on a ring, and the others beyond a broken line.
 * @param {NodeSummary[]} peers
 */
function ring(peers) {
  const heard = peers.filter((node) => node.hears);
  const unheard = peers.filter((node) => !node.hears);
  const width = 420;
  const ringWidth = unheard.length ? 290 : width;
  const boxWidth = heard.length > 5 && unheard.length ? 76 : 96;
  const radius = heard.length > 1 ? { x: Math.min(ringWidth / 2 - boxWidth / 2 - 2, 140), y: 100 } : { x: 0, y: 0 };
  /** @param {NodeSummary} node */
  const place = (node) => {
    const angle = (2 * Math.PI * heard.indexOf(node)) / heard.length;
    const lift = heard.length === 3 ? 24 : heard.length === 5 ? 9 : 0; // An odd ring has no node at the bottom.
    return { x: ringWidth / 2 + radius.x * Math.sin(angle), y: height / 2 + lift - radius.y * Math.cos(angle) };
  };
  const links = linksAmong(peers).sort((a, b) => Number(b.state === "up") - Number(a.state === "up"));
  return svg("svg", { viewBox: `0 0 ${width} ${height}` },
    links.map((link) => line(link, place(link.a), place(link.b))),
    heard.map((node) => box(node, place(node), boxWidth)),
    unheard.length > 0 && outOfReach(unheard, ringWidth + 10, width),
  );
}

/**
 * @param {import("./links.js").Link} link
 * @param {Point} from
 * @param {Point} to
 */
function line({ a, b, state }, from, to) {
  const [x, y] = [isolated(a.name), isolated(b.name)];
  const words = { up: `${x} and ${y} hear each other`, dead: `${x} and ${y} do not hear each other`, "one-way": `${x} does not hear ${y}` };
  const along = state === "dead" ? 0.5 : 0.35; // The cross of a one-way link is nearer the node that does not hear.
  return svg("g", { class: `link ${state}` },
    svg("title", {}, words[state]),
    svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
    state !== "up" && cross({ x: from.x + along * (to.x - from.x), y: from.y + along * (to.y - from.y) }),
  );
}

/** @param {Point} at */
function cross({ x, y }) {
  return svg("g", { class: "cross", transform: `translate(${x} ${y})` }, svg("circle", { r: 10 }), svg("path", { d: "M-4 -4L4 4M4 -4L-4 4" }));
}

/**
 * @param {NodeSummary} node
 * @param {Point} at
 * @param {number} width
 */
function box(node, { x, y }, width) {
  const [state, outside] = node.hears ? ["outside", "not in the view"] : ["unheard", ""];
  const detail = node.member ? node.guests > 0 && count(node.guests, "guest") : outside;
  const boxHeight = node.hears ? 38 : 26;
  return svg("g", { class: `node ${node.member && node.hears ? "member" : state}`, transform: `translate(${x} ${y})` },
    svg("title", {}, node.name),
    svg("rect", { x: -width / 2, y: -boxHeight / 2, width, height: boxHeight, rx: 8 }),
    svg("text", { y: detail ? -2 : 4.5 }, shorten(node.name, Math.floor(width / 8))),
    detail && svg("text", { y: 12, class: "detail" }, detail),
  );
}

/**
 * @param {NodeSummary[]} unheard
 * @param {number} left
 * @param {number} right
 */
function outOfReach(unheard, left, right) {
  const x = (left + right) / 2 + 6;
  const gap = Math.min(44, 200 / unheard.length);
  return svg("g", { class: "link dead" },
    svg("line", { x1: left, y1: 4, x2: left, y2: height - 4 }),
    cross({ x: left, y: height / 2 }),
    svg("text", { x, y: 18, class: "zone" }, "out of reach"),
    unheard.map((node, i) => box(node, { x, y: height / 2 + 6 + gap * (i - (unheard.length - 1) / 2) }, 96)),
  );
}

/**
 * Each kind of cell is one path, so that 64 nodes take a few elements.
 * @param {NodeSummary[]} peers
 */
function grid(peers) {
  const sorted = [...peers].sort((a, b) => Number(!a.hears) - Number(!b.hears));
  const cell = 14;
  const margin = 10 + 6.2 * Math.max(...sorted.map((node) => shorten(node.name, 14).length));
  const size = margin + cell * sorted.length;
  /** @param {number} i */
  const at = (i) => margin + cell * (i + 0.5);
  let [dots, crosses] = ["", ""];
  sorted.forEach((listener, row) => sorted.forEach((speaker, column) => {
    const isUnknown = !listener.hears || (!speaker.hears && hearsStranger(listener));
    if (row === column || isUnknown) return;
    if (hears(listener, speaker)) dots += `M${at(column)} ${at(row)}h0`;
    else crosses += `M${at(column) - 4} ${at(row) - 4}l8 8m0 -8l-8 8`;
  }));
  return svg("svg", { viewBox: `0 0 ${size} ${size}`, height: Math.min(1.5 * size, 800), class: "grid" },
    sorted.map((node, i) => svg("text", { x: margin - 4, y: at(i) + 3, "text-anchor": "end" }, shorten(node.name, 14))),
    sorted.map((node, i) => svg("text", { transform: `translate(${at(i) + 3} ${margin - 4}) rotate(-90)` }, shorten(node.name, 14))),
    svg("path", { class: "dots", d: dots }),
    svg("path", { class: "crosses", d: crosses }),
  );
}
