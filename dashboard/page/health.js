// Draws what to see first: whether the cluster can grant, its margin, and what is wrong.

import { html, verbatim } from "./dom.js";
import { between, count, duration, isolated, names, number } from "./format.js";
import { linkProblems, peersOf } from "./links.js";

/** @import { Snapshot } from "./types.js" */
/** @typedef {"good" | "warn" | "bad"} Tone */

const symbols = { good: "✓", warn: "!", bad: "✕" };

/** A deadlock is a warning for this long. It stays among the locks for longer. */
const recentDeadlock = 5 * 60e3;

/** This matches each semicolon that is not within parentheses. */
const beforeRemedy = /; (?![^(]*\))/;

/**
 * Returns a problem with its remedy, which follows the first semicolon.
 * @param {Tone} tone
 * @param {string} text
 */
export function notice(tone, text) {
  const [problem, ...rest] = text.split(beforeRemedy);
  const remedy = rest.join("; ");
  return html("div", { class: `notice ${tone}` },
    html("span", { class: "symbol", role: "img", "aria-label": tone === "bad" ? "Error" : "Warning" }, symbols[tone]),
    html("p", {}, html("strong", {}, problem), remedy && html("span", { class: "remedy" }, ` → ${remedy}`)),
  );
}

/** @param {Snapshot} snapshot */
function warnings(snapshot) {
  const { status, silent, deadlocks, suspects, at } = snapshot;
  const answering = peersOf(snapshot).filter((node) => node.hears).map((node) => node.name);
  const slow = (silent ?? []).filter((name) => answering.includes(name));
  const all = [...status.warnings, ...linkProblems(snapshot)];
  if (slow.length) {
    all.push(`no answer from ${names(slow)}, whose locks and guests are missing here; if this lasts, check the load there`);
  }
  if (deadlocks && between(deadlocks[0].at, at) < recentDeadlock) {
    all.push(`a deadlock was broken ${duration(Math.max(between(deadlocks[0].at, at), 1000))} ago; take names in one order, or together with LockAll`);
  }
  if (suspects) {
    all.push("nodes wait for each other in a cycle, drawn below; if they are stuck, end one hold with “peerlock evict”");
  }
  return all;
}

/**
 * @param {Snapshot} snapshot
 * @returns {{tone: Tone, title: string}}
 */
export function verdict(snapshot) {
  if (!snapshot.status.ready) return { tone: "bad", title: "Cannot grant locks" };
  const n = warnings(snapshot).length;
  return n ? { tone: "warn", title: `Can grant, with ${count(n, "warning")}` } : { tone: "good", title: "Can grant locks" };
}

/** @param {Snapshot} snapshot */
function margin({ status }) {
  if (!status.ready) return `Calls at “${isolated(status.name)}” wait or fail. Members out of its reach may still be granting.`;
  if (status.can_lose) return `Any ${status.can_lose === 1 ? "one member" : `${status.can_lose} members`} may stop, and locking goes on.`;
  return status.members.length === 1 ? "There is one member, and locking stops with it." : "Do not restart a member: locking may stop.";
}

/**
 * @param {string} label
 * @param {string} value
 */
function figure(label, value) {
  return html("div", {}, html("dt", {}, label), html("dd", {}, value));
}

/** @param {Snapshot} snapshot */
export function health(snapshot) {
  const { status } = snapshot;
  const { tone, title } = verdict(snapshot);
  const peers = peersOf(snapshot);
  /** @param {"held" | "waiting" | "guests"} key */
  const total = (key) => number(peers.reduce((sum, node) => sum + node[key], 0));
  return html("div", { class: `card verdict ${tone}` },
    html("div", { class: "summary" },
      html("span", { class: "symbol", "aria-hidden": "true" }, symbols[tone]),
      html("div", {}, html("h2", {}, title), html("p", {}, margin(snapshot))),
    ),
    html("dl", {},
      figure("Can lose", status.ready ? number(status.can_lose) : "–"),
      figure("Members", `${peers.filter((node) => node.member && node.hears).length} of ${peers.length}`),
      figure("Guests", total("guests")),
      figure("Held", total("held")),
      figure("Waiting", total("waiting")),
    ),
    html("div", { class: "notices" }, status.why && notice("bad", status.why), warnings(snapshot).map((text) => notice("warn", text))),
  );
}

/**
 * Says whose picture this is.
 * @param {Snapshot} snapshot
 */
export function source({ status }) {
  const view = status.epoch ? `view ${status.epoch} · ${status.algorithm} · lease ${status.lease_ns / 1e9} s` : "in no view";
  return ["as seen by ", verbatim(status.name), ` · ${view}`];
}
