// Draws each deadlock as its cycle.

import { searchLink } from "./address.js";
import { hint, html, svg, verbatim } from "./dom.js";
import { between, clock, duration, shorten } from "./format.js";

/** @import { Claim, Deadlock, Snapshot } from "./types.js" */

/** @param {Snapshot} snapshot */
export function deadlocks({ deadlocks, suspects, at }) {
  /** @param {Deadlock} cycle */
  const age = (cycle) => duration(Math.max(between(cycle.at, at), 1000));
  return [
    ...(suspects ?? []).map((cycle) => card(cycle, `Possible deadlock, for ${age(cycle)}`, false)),
    ...(deadlocks ?? []).map((cycle) => card(cycle, `Deadlock, ${age(cycle)} ago`, true)),
  ];
}

/**
 * @param {Deadlock} cycle
 * @param {string} title
 * @param {boolean} broken
 */
function card(cycle, title, broken) {
  const waits = cycle.waits ?? [];
  const missing = cycle.length - waits.length;
  const steps = waits.map((wait, i) => {
    const held = i > 0 || !missing ? waits.at(i - 1) : undefined;
    return html("li", {},
      verbatim(wait.node),
      held && [broken ? " held " : " holds ", searchLink(held.name), " and"],
      broken ? " waited for " : " waits for ",
      searchLink(wait.name),
      broken && i === 0 && html("strong", {}, " ✕ failed"),
    );
  });
  const explanation = broken
    ? `The cluster broke it at ${clock(cycle.at)}: the first call got ErrDeadlock.`
    : "The cluster breaks only the cycles among calls of Do. This one is harmless if a node holds and waits in different goroutines.";
  return html("article", { class: "card deadlock" },
    ring(waits, missing, broken),
    html("div", {}, html("h2", {}, title), html("ol", {}, steps, missing > 0 && html("li", {}, `and ${missing} more`)), hint(explanation)),
  );
}

/**
 * Puts the nodes on a ring. Each arrow leads from a node to the holder of the name that it waits for.
 * @param {Claim[]} waits
 * @param {number} missing The number of waits that are not listed.
 * @param {boolean} broken
 */
function ring(waits, missing, broken) {
  const steps = [...waits, ...(missing ? [{ node: `${missing} more`, name: "…" }] : [])];
  const radius = Math.max(66, 22 * steps.length);
  const [rx, ry] = [radius * 1.45, radius];
  /** @param {number} step A position on the ring, which may lie between two nodes. */
  const at = (step) => {
    const angle = (2 * Math.PI * step) / steps.length;
    const heading = (Math.atan2(ry * Math.sin(angle), rx * Math.cos(angle)) * 180) / Math.PI;
    return { place: `translate(${rx * Math.sin(angle)} ${-ry * Math.cos(angle)})`, heading };
  };
  const shapes = steps.flatMap(({ node, name }, i) => {
    const label = `${broken && i === 0 ? "✕ " : ""}${shorten(name, 14)}`;
    const [labelWidth, nodeWidth] = [7 * label.length + 10, 8 * shorten(node, 11).length + 22];
    return [
      ...[0.27, 0.73].map((along) => svg("path", { class: "arrow", d: "M-5 -5L5 0L-5 5Z", transform: `${at(i + along).place} rotate(${at(i + along).heading})` })),
      svg("g", { class: "wanted", transform: at(i + 0.5).place },
        svg("rect", { x: -labelWidth / 2, y: -9, width: labelWidth, height: 18, rx: 4 }),
        svg("text", { y: 4 }, label),
      ),
      svg("g", { class: "node member", transform: at(i).place },
        svg("rect", { x: -nodeWidth / 2, y: -13, width: nodeWidth, height: 26, rx: 8 }),
        svg("text", { y: 4.5 }, shorten(node, 11)),
      ),
    ];
  });
  const viewBox = `${-rx - 62} ${-ry - 16} ${2 * rx + 124} ${2 * ry + 32}`;
  return svg("svg", { viewBox, role: "img", "aria-label": "The cycle of waits, which the list beside it spells out." }, svg("ellipse", { rx, ry }), shapes);
}
