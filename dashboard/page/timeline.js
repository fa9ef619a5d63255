// Draws who held each name when, below the changes of membership. Each row opens to show the same as a table.

import { badge, hint, html, svg, table, verbatim } from "./dom.js";
import { between, clock, compareNames, count, duration, isolated, names, shorten } from "./format.js";

/** @import { Bar, Change, Row, Timeline } from "./types.js" */
/** @typedef {(time: string | number) => number} Scale Gives a time's position, in percent of the width. */

const [minute, hour, day] = [60e3, 3600e3, 86400e3];
const tickSteps = [minute / 4, minute, 5 * minute, 15 * minute, hour, 3 * hour, 6 * hour, day, 2 * day];
const mostTicks = 6;
const laneHeight = 20;
const mostLanes = 4;
const listedHolds = 30;
const colours = 8;
const charactersPerPercent = 1.25;

/** @type {Record<string, string>} */
const losses = {
  paused: "its process was paused",
  no_quorum: "no quorum",
  host_lost: "its host was lost",
  evicted: "evicted",
  expired: "expired",
  unlisted: "no longer in the roster",
  dropped: "its node was dropped",
};

/** @type {Map<string, number>} Each node keeps its colour for as long as the page is open. */
const colourOf = new Map();

/**
 * @param {Timeline} data
 * @param {string} prefix
 */
export function timeline(data, prefix) {
  const rows = [...(data.rows ?? [])].sort((a, b) => Number(!a.call) - Number(!b.call) || compareNames(a.call, b.call) || compareNames(a.name, b.name));
  const changes = data.changes ?? [];
  const [from, to] = extent(data);
  /** @type {Scale} */
  const scale = (time) => Math.min(Math.max((100 * (new Date(time).getTime() - from)) / (to - from), 0), 100);
  const rules = () => changes.map(({ at }) => svg("line", { class: "rule", x1: `${scale(at)}%`, x2: `${scale(at)}%`, y1: 0, y2: "100%" }));
  return [
    data.problem && hint(`⚠ ${data.problem}`),
    html("div", { class: "track axis", "aria-hidden": "true" }, html("span"), axis(from, to, scale)),
    membership(changes, scale),
    ...rows.map((row) => holds(row, scale, rules())),
    !rows.length && html("p", { class: "empty" }, `Nothing notable was held in this time${prefix ? " under this prefix" : ""}.`),
    hint(
      data.names > rows.length && `${rows.length} of ${count(data.names, "name")} are shown. Search to find any other. `,
      data.horizon && `The history is complete from ${clock(data.horizon.at)}: ${data.horizon.note}. `,
      "It keeps leaders, jobs, losses, and holds of a second or more. Search within a share to see its parts. ✕ marks a lost hold. Open a row for its times and notes.",
    ),
  ];
}

/**
 * Returns the times to draw. A young cluster fills the width with the time that it has had, down to 20 s.
 * @param {Timeline} data
 */
function extent({ from, to, rows, changes, horizon }) {
  const end = Date.parse(to);
  const starts = [...(rows ?? []).flatMap((row) => row.bars.map((bar) => bar.from)), ...(changes ?? []).map((change) => change.at)];
  const earliest = horizon ? Math.min(end - minute / 3, ...[horizon.at, ...starts].map(Date.parse)) : -Infinity;
  return [Math.max(Date.parse(from), earliest - (end - earliest) / 50), end];
}

/**
 * @param {number} from
 * @param {number} to
 * @param {Scale} scale
 */
function axis(from, to, scale) {
  const step = tickSteps.find((length) => (to - from) / length <= mostTicks) ?? day;
  const zone = new Date(to).getTimezoneOffset() * minute;
  const ticks = [];
  for (let tick = Math.ceil((from - zone) / step) * step + zone; tick < to; tick += step) {
    const label = step < minute ? clock(tick) : clock(tick).replace(/:00$/, "");
    const x = `${scale(tick)}%`;
    if (scale(tick) > 5 && scale(tick) < 88) ticks.push(svg("text", { x, y: 11 }, label), svg("line", { x1: x, x2: x, y1: 14, y2: 20 }));
  }
  return svg("svg", { height: 20 }, ticks, svg("text", { x: "100%", y: 11, class: "now" }, "now"));
}

/**
 * @param {string} key
 * @param {import("./dom.js").Child} label
 * @param {Element} drawing
 * @param {Element} details
 */
function track(key, label, drawing, details) {
  drawing.setAttribute("aria-hidden", "true");
  return html("details", { "data-key": key }, html("summary", { class: "track" }, html("span", { class: "label" }, label), drawing), details);
}

/**
 * @param {Change[]} changes
 * @param {Scale} scale
 */
function membership(changes, scale) {
  /** @param {"joined" | "left"} kind */
  const marks = (kind) => {
    const groups = nearby(changes.filter((change) => change.kind === kind), scale);
    return groups.map((group, i) => {
      const x = scale(group[0].at);
      const room = (groups[i + 1] ? scale(groups[i + 1][0].at) : 110) - x;
      const words = `${names([...new Set(group.map((change) => change.node))].sort(compareNames), 5)} ${kind}`;
      const [symbol, y] = kind === "joined" ? ["▲", 13] : ["▼", 30];
      const isNearEnd = x > 88 && i === groups.length - 1;
      return svg("g", { class: kind },
        svg("title", {}, `${clock(group[0].at)}: ${words}`),
        svg("text", { x: `${x}%`, y, "text-anchor": "middle" }, symbol),
        isNearEnd
          ? svg("text", { x: `${x}%`, dx: -9, y, "text-anchor": "end" }, words)
          : svg("svg", { x: `${x}%`, width: `${Math.max(room - 1, 0)}%` }, svg("text", { x: 9, y }, words)),
      );
    });
  };
  const rows = changes.map(({ at, kind, node, note }, i) => ({ key: `${i}`, cells: [clock(at), verbatim(node), [kind, " ", note && verbatim(note, "note")]] }));
  const details = rows.length ? table("events", ["When", "Member", "Change"], rows) : hint("No member joined or left in this time.");
  return track("", html("strong", {}, "Membership"), svg("svg", { height: 36 }, marks("joined"), marks("left")), details);
}

/**
 * Returns the changes, oldest first, in groups that are too close to be drawn apart.
 * @param {Change[]} changes
 * @param {Scale} scale
 */
function nearby(changes, scale) {
  /** @type {Change[][]} */
  const groups = [];
  for (const change of [...changes].reverse()) {
    const last = groups.at(-1);
    if (last && scale(change.at) - scale(last[0].at) < 2) last.push(change);
    else groups.push([change]);
  }
  return groups;
}

/**
 * @param {Row} row
 * @param {Scale} scale
 * @param {Element[]} rules
 */
function holds(row, scale, rules) {
  const bars = [...row.bars].sort((a, b) => between(b.from, a.from));
  const lanes = lanesOf(bars);
  const drawing = svg("svg", { height: laneHeight * (Math.max(...lanes) + 1) + 6 },
    rules,
    bars.map((bar, i) => drawBar(bar, scale, 4 + laneHeight * lanes[i])),
    bars.map((bar, i) => bar.loss && svg("text", { class: "loss", x: `${scale(bar.to)}%`, dx: -1, y: 18 + laneHeight * lanes[i] }, "✕")),
  );
  const listed = bars.slice(-listedHolds).reverse().map((bar, i) => ({
    key: `${i}`,
    cells: [clock(bar.from), [verbatim(bar.node), " ", bar.note && verbatim(bar.note, "note")], duration(between(bar.from, bar.to)), outcome(bar)],
  }));
  const omitted = row.holds > listed.length && hint(`These are the last of ${count(row.holds, "hold")}. “peerlock history” lists them all.`);
  return track(row.name, [verbatim(row.name), row.call && badge(row.call)], drawing, html("div", {}, table("events", ["From", "Node", "For", "End"], listed), omitted));
}

/**
 * Gives each hold a lane, so that those of readers and semaphores do not cover each other.
 * @param {Bar[]} bars The holds, oldest first.
 */
function lanesOf(bars) {
  const clockError = 100; // The times of two nodes may differ by a round trip.
  /** @type {number[]} */
  const freeFrom = [];
  return bars.map((bar) => {
    const free = freeFrom.findIndex((time) => time <= Date.parse(bar.from) + clockError);
    const lane = free >= 0 ? free : Math.min(freeFrom.length, mostLanes - 1);
    freeFrom[lane] = Date.parse(bar.to);
    return lane;
  });
}

/** @param {Bar} bar */
function outcome({ ongoing, loss }) {
  if (loss) return `✕ lost: ${losses[loss] ?? loss}`;
  return ongoing ? "still held" : "released";
}

/**
 * The nested svg cuts the node's name off at the end of the bar.
 * @param {Bar} bar
 * @param {Scale} scale
 * @param {number} y
 */
function drawBar(bar, scale, y) {
  const width = Math.max(scale(bar.to) - scale(bar.from), 0.3);
  const colour = colourOf.get(bar.node) ?? colourOf.size % colours;
  colourOf.set(bar.node, colour);
  return svg("svg", { class: `bar colour${colour}`, x: `${Math.min(scale(bar.from), 100 - width)}%`, y, width: `${width}%`, height: laneHeight - 2 },
    svg("title", {}, `${isolated(bar.node)}, from ${clock(bar.from)} for ${duration(between(bar.from, bar.to))}: ${outcome(bar)}`),
    svg("rect", { width: "100%", height: "100%", rx: 3 }),
    width > 1 && svg("text", { x: 4, y: 13 }, shorten(bar.node, Math.max(Math.floor(width * charactersPerPercent), 3))),
  );
}
