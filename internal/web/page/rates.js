// @ts-check
// Turns the stages' counters into rates.

import { sum } from "./format.js";

/**
 * Compares each node with itself, so that one which comes or goes makes no spike.
 * @param {Overview | undefined} before
 * @param {Overview} now
 * @returns {Rate}
 */
export function rateBetween(before, now) {
  const pairs = Object.entries(now.activity).flatMap(([node, b]) => {
    const a = before?.activity[node];
    return a && b && b.at > a.at ? [{ a, b }] : [];
  });
  return (counter, stages) => {
    const total = (/** @type {Activity} */ of) => sum(stages.map((s) => of.counters[s.name]?.[counter] ?? 0));
    return pairs.length ? sum(pairs.map(({ a, b }) => (1000 * (total(b) - total(a))) / (b.at - a.at))) : NaN;
  };
}
