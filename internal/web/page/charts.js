// @ts-check
// Plots the last minutes of the rates and the lag, which each node keeps for itself.

import { byId, html, show, svg } from "./dom.js";
import { moment, short, sum } from "./format.js";

/** In milliseconds: how long a plot is at least and at most, and how far apart a node's samples are. */
const leastSpan = 60_000, mostSpan = 600_000, step = 2000;
/** In pixels. The plot itself is inside the margins, which hold the axes' labels. */
const height = 140, left = 44, right = 10, top = 8, bottom = 20, figurePadding = 30, labelRoom = 76;

/** @typedef {"processed" | "written" | "left_out" | "lag"} Measure */

/**
 * Each node's samples, on this browser's clock. Those of a node that has gone stay, or its share would vanish from the past.
 * @type {Map<string, Sample[]>}
 */
const histories = new Map();

/** @param {Overview} overview */
export function showCharts({ activity }) {
  const now = Date.now();
  for (const [node, a] of Object.entries(activity)) {
    if (a?.history?.length) histories.set(node, a.history.map((s) => ({ ...s, at: s.at + now - a.at })));
  }
  for (const [node, samples] of histories) if (samples[samples.length - 1].at < now - mostSpan) histories.delete(node);

  const span = Math.min(Math.max(leastSpan, ...[...histories.values()].map((samples) => now - samples[0].at)), mostSpan);
  const points = [];
  for (let at = now - step * Math.floor(span / step); at <= now; at += step) {
    const samples = [...histories].flatMap(([node, all]) => {
      const last = all.findLast((s) => s.at <= at), lasts = node in activity ? 3 * step : step;
      return last && at - last.at <= lasts ? [last] : [];
    });
    points.push({ at, samples });
  }
  const columns = getComputedStyle(byId("charts")).gridTemplateColumns;
  const frame = { now, span, points, width: (parseFloat(columns) || 400) - figurePadding };
  show("charts",
    chart("Records a second", [["processed", "Processed"], ["written", "Written"], ["left_out", "Left out"]], frame),
    chart("Lag, in offsets", [["lag", "Now"]], frame));
}

/** @typedef {{now: number, span: number, width: number, points: {at: number, samples: Sample[]}[]}} Frame */

/** @type {(title: string, lines: [Measure, string][], frame: Frame) => Element} */
function chart(title, lines, { now, span, width, points }) {
  const series = lines.map(([measure, name]) => ({
    measure, name, values: points.map(({ samples }) => (samples.length ? sum(samples.map((s) => s[measure])) : NaN)),
  }));
  const ceiling = roundUp(Math.max(0, ...series.flatMap((s) => s.values.filter((v) => !Number.isNaN(v)))));
  const x = (/** @type {number} */ at) => Math.round(10 * (width - right - ((width - left - right) * (now - at)) / span)) / 10;
  const y = (/** @type {number} */ value) => Math.round(10 * (height - bottom - ((height - top - bottom) * value) / ceiling)) / 10;

  const axes = [0, ceiling / 2, ceiling].flatMap((value) => [
    svg("path", { class: "grid", d: `M${left} ${y(value)}H${width - right}` }),
    svg("text", { class: "amount", x: left - 6, y: y(value) + 4, "text-anchor": "end" }, short(value)),
  ]);
  const tick = [15, 30, 60, 120].map((s) => 1000 * s).find((ms) => x(now) - x(now - ms) >= labelRoom) ?? 300_000;
  for (let at = Math.ceil((now - span) / tick) * tick; x(at) < width - labelRoom / 3; at += tick) {
    axes.push(svg("path", { class: "grid", d: `M${x(at)} ${top}V${height - bottom + 3}` }),
      svg("text", { class: "time", x: x(at), y: height - 4, "text-anchor": "middle" }, moment(at).slice(11, tick < 60_000 ? 19 : 16)));
  }
  const paths = series.toReversed().map(({ measure, values }) => svg("path", {
    class: `line ${measure}`,
    d: values.map((v, i) => (Number.isNaN(v) ? "" : `${i && !Number.isNaN(values[i - 1]) ? "L" : "M"}${x(points[i].at)} ${y(v)}`)).join(""),
  }));
  const legend = series.map(({ measure, name, values }) =>
    html("span", { class: `legend ${measure}` }, `${name} `, html("b", {}, short(values[values.length - 1]))));
  return html("figure", {},
    html("figcaption", {}, html("h2", {}, title), ...legend),
    svg("svg", { width, height, role: "img", "aria-label": `${title}, by the time in UTC` }, ...axes, ...paths));
}

/**
 * Returns the top of an axis: a round number whose half is round too.
 * @param {number} peak
 */
function roundUp(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return unit * ([2, 3, 4, 6, 8].find((n) => n * unit >= peak) ?? 10);
}
