// @ts-check
// Judges how the job is doing, and says so at the top of the page.

import { byId, html, note, show } from "./dom.js";
import { count, duration, sum, whole } from "./format.js";

/** After how many seconds without progress a running task counts as stuck. */
const patience = 10;
const mostReasons = 8, mostNames = 4;

/** @type {Tone[]} */
const worstFirst = ["bad", "busy", "good"];

/** @param {{tone: Tone}[]} things */
export const worst = (things) => worstFirst.find((tone) => things.some((t) => t.tone === tone)) ?? "good";

/** @type {(node: NodeStatus) => Tone} */
export const toneOf = (node) => (node.state === "silent" ? "bad" : node.state === "ready" && !node.waiting ? "good" : "busy");

/** @param {Task[]} tasks */
export const lagOf = (tasks) => sum(tasks.map((t) => (t.phase === "running" ? Math.max(t.lag, 0) : 0)));

/**
 * Returns the tasks, worst first.
 * @param {Overview} overview
 * @returns {Task[]}
 */
export function judge(overview) {
  const tasks = overview.tasks.map((t) => {
    const name = `${t.stage}-${t.partition}`;
    const stalled = overview.activity[t.node]?.stalls[name] ?? 0;
    if (stalled < patience) return { ...t, name, stalled: 0, tone: toneOfPhase(t, overview) };
    // Waiting for event time is what the task was doing when last heard from, and holds no record up.
    const why = t.waiting && !t.waiting.startsWith("event time waits") ? t.waiting : "a step may be hanging, or the node starved of CPU";
    return { ...t, name, stalled, waiting: why, tone: /** @type {Tone} */ ("bad") };
  });
  const rank = (/** @type {Task} */ t) => 2 * worstFirst.indexOf(t.tone) + Number(t.phase === "standby");
  return tasks.sort((a, b) => rank(a) - rank(b));
}

/** @type {(task: TaskStatus, overview: Overview) => Tone} */
function toneOfPhase(task, overview) {
  if (task.phase === "running" || task.phase === "standby") return "good";
  if (task.phase === "restoring") return "busy";
  // A spare copy that is in trouble holds nothing up.
  const runs = overview.tasks.some((t) => t.phase === "running" && t.stage === task.stage && t.partition === task.partition);
  const global = overview.stages.some((s) => s.global && s.name === task.stage);
  return runs && !global ? "busy" : "bad";
}

/**
 * @param {Overview} overview
 * @param {Task[]} tasks
 */
export function showVerdict(overview, tasks) {
  const nodes = overview.nodes.map((n) => ({ name: `node ${n.node}`.trim(), waiting: n.waiting || n.state, tone: toneOf(n), stalled: 0 }));
  const troubles = [...nodes, ...tasks.map((t) => ({ ...t, waiting: t.waiting || t.phase }))].filter((t) => t.tone !== "good");
  troubles.sort((a, b) => worstFirst.indexOf(a.tone) - worstFirst.indexOf(b.tone));
  const reasons = [...Map.groupBy(troubles, (t) => t.waiting)].slice(0, mostReasons).map(([why, those]) => {
    const names = [...new Set(those.map((t) => t.name))], stalled = Math.max(...those.map((t) => t.stalled));
    const who = names.slice(0, mostNames).join(", ") + (names.length > mostNames ? ` and ${names.length - mostNames} more` : "");
    return html("li", {}, html("b", {}, who), stalled ? `: no progress for ${duration(stalled)}` : "", `: ${why.split("\n")[0]}`);
  });

  const tone = worst(troubles), stuck = tasks.filter((t) => t.tone === "bad").length;
  const headline = {
    bad: stuck ? `${count(stuck, "task")} stuck` : "A node does not answer",
    busy: tasks.some((t) => t.phase === "restoring") ? "Restoring" : "Waiting",
    good: "Running",
  }[tone];
  const running = tasks.filter((t) => t.phase === "running" && !t.stalled).length;
  const lag = `${tone === "good" ? "" : "last known "}lag of ${whole(lagOf(tasks))}`; // only a task that runs knows its lag
  const summary = `${count(running, "task")} running on ${count(Object.keys(overview.activity).length, "node")}, with a ${lag}.`;
  byId("verdict").className = tone;
  show("verdict", html("h2", {}, headline), html("ul", {}, ...reasons), note(summary + leftOut(overview)));
  document.title = `${headline} · ${overview.app} · Levada`;
}

/** The counters of records that reached no result, and what to call them. */
export const losses = { late: "late", missed: "with no row to join", skipped: "skipped", dead_letter: "dead-lettered", null_key: "with no key", null_value: "with no value" };

/** @param {Overview} overview */
function leftOut(overview) {
  const stages = Object.values(overview.activity).flatMap((a) => Object.values(a?.counters ?? {}));
  const parts = Object.entries(losses).flatMap(([counter, words]) => {
    const n = sum(stages.map((counters) => counters[counter]));
    return n ? [`${whole(n)} ${words}`] : [];
  });
  return parts.length ? ` Records left out since these nodes started: ${parts.join(", ")}.` : "";
}
