// Connects the controls, the feeds and the sections of the page.

import { addressWith, readChoices } from "./address.js";
import { contactLost, freshness, isStale } from "./contact.js";
import { deadlocks } from "./deadlocks.js";
import { byId, hint, update } from "./dom.js";
import { Feed } from "./feed.js";
import { health, source, verdict } from "./health.js";
import { leaders, locks, matches } from "./locks.js";
import { nodes } from "./nodes.js";
import { shares } from "./shares.js";
import { timeline } from "./timeline.js";

/** @import { Snapshot, Timeline } from "./types.js" */

const typingPause = 250;

/** @type {Feed<Snapshot>} */
const present = new Feed(1000, drawPresent);
/** @type {Feed<Timeline>} */
const past = new Feed(3000, drawPast);

const search = /** @type {HTMLInputElement} */ (byId("search"));
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let paused = false;
let typing = 0;

function drawContact() {
  const stale = isStale(present, paused);
  document.body.classList.toggle("stale", stale);
  update(byId("freshness"), freshness(present, paused));
  update(byId("contact"), stale && contactLost(present));
  const state = stale ? "No contact" : present.data && verdict(present.data).title;
  document.title = state ? `${state} · peerlock` : "peerlock";
}

function drawPresent() {
  drawContact();
  const { data, prefix, problem } = present;
  const refusal = problem?.kind === "search" && `⚠ ${problem.text}`;
  main.hidden = !data && !refusal;
  update(byId("matches"), refusal || (data && matches(data, prefix)));
  if (!data) return;
  update(byId("announcement"), verdict(data).title);
  update(byId("source"), source(data));
  update(byId("health"), health(data));
  update(byId("nodes"), nodes(data));
  update(byId("deadlocks"), deadlocks(data));
  update(byId("locks"), locks(data, { ...readChoices(), prefix }));
  update(byId("leaders"), leaders(data, prefix));
  update(byId("shares"), shares(data, prefix));
}

function drawPast() {
  const { data, prefix, problem } = past;
  update(byId("timeline"), problem && hint(`⚠ The timeline is not being updated: ${problem.text}`), data && timeline(data, prefix));
}

/** Starts the feeds for the page's address. A page that is paused or hidden asks for nothing. */
function poll() {
  const { prefix, span } = readChoices();
  if (paused || document.hidden) {
    present.stop();
    past.stop();
  } else {
    present.start({ data: "now", prefix });
    past.start({ data: "timeline", prefix, span });
  }
}

/** @param {boolean} value */
function setPaused(value) {
  paused = value;
  byId("pause").setAttribute("aria-pressed", String(paused));
  poll();
  drawContact();
}

/** Makes the controls show what the address says, and polls for that. */
function followAddress() {
  const choices = readChoices();
  if (search.value.trim() !== choices.prefix) search.value = choices.prefix;
  for (const radio of document.querySelectorAll("input")) {
    if (radio.name === "order" || radio.name === "span") radio.checked = radio.value === choices[radio.name];
  }
  setPaused(false);
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", addressWith({ prefix: search.value.trim() }));
    setPaused(false);
  }, typingPause);
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "radio") {
    history.replaceState(null, "", addressWith({ [target.name]: target.value }));
    setPaused(false);
  }
});

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[data-choice]");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (link instanceof HTMLAnchorElement && !opensElsewhere) {
    event.preventDefault();
    history.pushState(null, "", link.href);
    followAddress();
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

byId("pause").addEventListener("click", () => setPaused(!paused));
document.addEventListener("visibilitychange", poll);
addEventListener("popstate", followAddress);
setInterval(drawContact, 500);
followAddress();
