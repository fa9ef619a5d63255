// Draws the parts of each Share, by node.

import { searchLink } from "./address.js";
import { badge, hint, html, verbatim } from "./dom.js";
import { count, number, ranges } from "./format.js";

/** @import { Share, Snapshot } from "./types.js" */

const nodesAtFirst = 8;

/**
 * @param {Snapshot} snapshot
 * @param {string} prefix
 */
export function shares({ shares }, prefix) {
  if (!shares) return hint(prefix ? "No share matches the search." : "No call of Share is seen.");
  const all = [...new Set(shares.map(({ name }) => name))];
  return html("ul", { class: "entries" }, all.map((name) => share(name, shares.filter((entry) => entry.name === name), prefix)));
}

/**
 * @param {string} name
 * @param {Share[]} nodes
 * @param {string} prefix
 */
function share(name, nodes, prefix) {
  const held = nodes.reduce((sum, node) => sum + node.held, 0);
  const isWhole = `${name}/`.startsWith(prefix); // A longer prefix matches only some of the parts.
  const parts = isWhole ? Math.max(...nodes.map((node) => node.count)) : 0;
  const most = Math.max(1, ...nodes.map((node) => node.held));
  const rows = nodes.map((node) => row(node, most));
  return html("li", { "data-key": name },
    searchLink(name, `${name}/`),
    html("span", { class: "aside" }, parts ? ` ${number(held)} of ${count(parts, "part")} held` : ` ${count(held, "part")} held`),
    held < parts && badge(`! ${number(parts - held)} without a holder`, "warn"),
    html("div", { class: "parts" }, rows.slice(0, nodesAtFirst)),
    rows.length > nodesAtFirst && html("details", {},
      html("summary", {}, count(rows.length - nodesAtFirst, "more node")),
      html("div", { class: "parts" }, rows.slice(nodesAtFirst)),
    ),
  );
}

/**
 * @param {Share} share
 * @param {number} most
 */
function row({ node, held, parts }, most) {
  const listed = parts ?? [];
  return html("div", {},
    verbatim(node),
    html("progress", { value: held, max: most, "aria-hidden": "true" }),
    html("span", { class: "number" }, number(held)),
    html("span", { class: "aside" }, held ? `#${ranges(listed)}${held > listed.length ? ", …" : ""}` : "no parts"),
  );
}
