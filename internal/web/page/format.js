// @ts-check
// Writes numbers and times for people.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const short = (n) => (Number.isNaN(n) ? "–" : compact.format(n));

/** @param {number} n */
export const whole = (n) => n.toLocaleString("en");

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export const bytes = (n) => (n < 2 ** 20 ? `${Math.ceil(n / 1024)} KB` : `${(n / 2 ** 20).toFixed(1)} MB`);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/**
 * In UTC, to the second.
 * @param {number | string | undefined} time
 */
export function moment(time) {
  const date = new Date(time ?? NaN);
  return Number.isNaN(date.getTime()) ? "" : date.toISOString().replace("T", " ").slice(0, -5);
}

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {Origin} at */
export const origin = (at) => `topic ${at.topic}, partition ${at.partition}, offset ${at.offset}`;

/**
 * Lists the first of some names.
 * @type {(names: string[], most: number) => string}
 */
export const some = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
