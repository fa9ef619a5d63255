// Puts numbers, times and lists into words.

const numbers = new Intl.NumberFormat("en");
const lists = new Intl.ListFormat("en-GB");
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });

/** Compares names as people do, so that part/2 comes before part/10. */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** @param {number} n */
export function number(n) {
  return numbers.format(n);
}

/**
 * @param {number} n
 * @param {string} noun The singular of a noun whose plural ends in s.
 */
export function count(n, noun) {
  return `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * Returns a duration in its one or two largest units.
 * @param {number} ms
 */
export function duration(ms) {
  const [s, min, h, d] = [1e3, 60e3, 3600e3, 86400e3].map((unit) => Math.floor(ms / unit));
  if (d) return `${d} d ${h % 24} h`;
  if (h) return `${h} h ${min % 60} min`;
  if (min) return `${min} min ${s % 60} s`;
  if (s) return `${s} s`;
  return ms >= 10 ? `${Math.floor(ms)} ms` : `${Math.max(ms, 0).toFixed(1)} ms`;
}

/**
 * Returns the milliseconds from one time to another.
 * @param {string} from
 * @param {string} to
 */
export function between(from, to) {
  return Date.parse(to) - Date.parse(from);
}

/**
 * Returns a time in the browser's zone, with its day unless that is today.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
}

/**
 * Returns a name that cannot change the direction of the sentence around it.
 * @param {string} name
 */
export function isolated(name) {
  return /[^ -~]/.test(name) ? `\u2066${name}\u2069` : name;
}

/** @param {string[]} all */
export function names(all, most = 6) {
  const shown = all.slice(0, most).map(isolated);
  return lists.format(all.length > most ? [...shown, `${all.length - most} more`] : shown);
}

/**
 * Shortens a name in its middle, because the names of replicas differ at the end.
 * @param {string} name
 * @param {number} length
 */
export function shorten(name, length) {
  const characters = [...name];
  if (characters.length <= length) return name;
  const head = Math.floor((length - 1) / 2);
  return `${characters.slice(0, head).join("")}…${characters.slice(head + 1 - length).join("")}`;
}

/**
 * Returns sorted numbers with their runs joined, as in "0–3, 7".
 * @param {number[]} sorted
 */
export function ranges(sorted) {
  const starts = sorted.filter((n, i) => sorted[i - 1] !== n - 1);
  const ends = sorted.filter((n, i) => sorted[i + 1] !== n + 1);
  return starts.map((start, i) => (start === ends[i] ? `${start}` : `${start}–${ends[i]}`)).join(", ");
}
