// @ts-check
// Lists the nodes, the tasks and the recent errors.

import { code, html, note, show, state, table } from "./dom.js";
import { bytes, duration, moment, whole } from "./format.js";
import { toneOf } from "./health.js";

const mostErrors = 100;

/** @param {Overview} overview */
export function showNodes({ nodes, tasks, activity }) {
  /** @type {(node: NodeStatus, phase: string) => string} */
  const having = (node, phase) => whole(tasks.filter((t) => t.node === node.node && t.phase === phase).length);
  show("nodes", table(nodes, [
    ["Node", (n) => n.node],
    ["State", (n) => state(toneOf(n), n.state, n.assigner ? ", assigner" : "")],
    ["Address", (n) => n.address],
    ["Zone", (n) => n.zone],
    ["Running", (n) => having(n, "running"), "number"],
    ["Standbys", (n) => having(n, "standby"), "number"],
    ["State in memory", (n) => (activity[n.node] ? bytes(activity[n.node]?.memory ?? 0) : ""), "number"],
    ["Waiting", (n) => n.waiting, "prose"],
  ]));
}

/** @param {Task[]} tasks */
export function showTasks(tasks) {
  show("tasks", !tasks.length ? note("None yet.") : table(tasks, [
    ["Task", (t) => t.name],
    ["Phase", phaseOf],
    ["Node", (t) => t.node],
    ["Lag", (t) => (t.lag < 0 ? "" : whole(t.lag)), "number"],
    ["Event time (UTC)", (t) => moment(t.time)],
    ["Restarts", (t) => (t.restarts ? whole(t.restarts) : ""), "number"],
    ["Waiting", (t) => t.waiting, "prose"],
  ]));
}

/** @param {Task} task */
function phaseOf({ phase, tone, restored, stalled, trend }) {
  if (phase === "restoring" || (phase === "standby" && restored < 0.99)) {
    return state("busy", `${phase} ${Math.floor(100 * restored)}%`, html("progress", { value: restored }));
  }
  return state(phase === "standby" ? "" : tone, stalled ? `stalled ${duration(stalled)}` : trend > 0 ? "falling behind" : phase);
}

/** @param {Overview} overview */
export function showErrors({ activity }) {
  const errors = Object.entries(activity).flatMap(([node, a]) => a?.errors.map((e) => ({ ...e, node })) ?? []);
  errors.sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  /** @param {[string, string]} detail */
  const inWords = ([name, value]) => html("span", {}, html("span", { class: "dim" }, ` ${name} `), code(value));
  show("errors", !errors.length ? note("None since these nodes started.") : table(errors.slice(0, mostErrors), [
    ["Time (UTC)", (e) => moment(e.time)],
    ["Node", (e) => e.node],
    ["What happened", (e) => html("span", {}, html("b", {}, e.message), ...e.details.map(inWords)), "prose"],
  ]));
}
