// @ts-check
// Judges how each node and task is doing.

import { sum } from "./format.js";

/** After how many seconds a running task that makes no progress, or a task that no node runs, counts as stuck. */
const patience = 10;

/** @type {Tone[]} */
export const worstFirst = ["bad", "warn", "busy", "good"];

/** @param {{tone: Tone}[]} things */
export const worst = (things) => worstFirst.find((tone) => things.some((t) => t.tone === tone)) ?? "good";

/** @type {(node: NodeStatus) => Tone} */
export function toneOf({ state, waiting }) {
  if (state === "silent") return "bad";
  if (state === "leaving" || waiting.endsWith("not all of its tasks are running yet")) return "busy";
  return state === "ready" && !waiting ? "good" : "warn";
}

/** @param {Task[]} tasks */
export const lagOf = (tasks) => sum(tasks.map((t) => (t.phase === "running" ? Math.max(t.lag, 0) : 0)));

/**
 * Since when the page has seen each task between owners.
 * @type {Map<string, number>}
 */
let stoppedSince = new Map();

/**
 * Returns the tasks, worst first.
 * @param {Overview} overview
 * @returns {Task[]}
 */
export function judge(overview) {
  const now = performance.now(), leaving = overview.nodes.filter((n) => n.state === "leaving").map((n) => n.node);
  const named = overview.tasks.map((t) => ({ ...t, name: `${t.stage}-${t.partition}` }));
  // A hand-over takes as long as the old owner needs to close, and that has a limit of its own.
  const stopped = leaving.length ? [] : named.filter((t) => t.phase === "stopped");
  stoppedSince = new Map(stopped.map(({ name }) => [name, stoppedSince.get(name) ?? now]));

  const tasks = named.map((t) => {
    const activity = overview.activity[t.node], backlog = t.phase === "running" ? activity?.backlogs?.[t.name] : undefined;
    const task = { ...t, trend: backlog?.trend ?? 0 };
    const stalled = leaving.includes(t.node) ? 0 : activity?.stalls[t.name] ?? 0;
    if (stalled < patience) return { ...task, stalled: 0, tone: toneOfPhase(t, overview, now - (stoppedSince.get(t.name) ?? now)) };
    // Waiting for event time is what the task was doing when last heard from, and holds no record up.
    const why = t.waiting && !t.waiting.startsWith("event time waits") ? t.waiting : "a step may be hanging, or the node starved of CPU";
    return { ...task, stalled, waiting: why, tone: /** @type {Tone} */ ("bad") };
  });
  // While a backlog drains, some of it may pile up in a later stage.
  const behind = sum(tasks.map((t) => t.trend)) > 0;
  for (const t of tasks) {
    if (!behind) t.trend = Math.min(t.trend, 0);
    if (t.trend > 0 && t.tone === "good") t.tone = "warn";
  }
  const rank = (/** @type {Task} */ t) => 2 * worstFirst.indexOf(t.tone) + Number(t.phase === "standby");
  return tasks.sort((a, b) => rank(a) - rank(b));
}

/** @type {(task: TaskStatus, overview: Overview, stoppedFor: number) => Tone} */
function toneOfPhase(task, overview, stoppedFor) {
  if (task.phase === "running" || task.phase === "standby") return "good";
  if (task.phase === "restoring" || (task.phase === "stopped" && stoppedFor < 1000 * patience)) return "busy";
  // A spare copy that is in trouble holds nothing up.
  const runs = overview.tasks.some((t) => t.phase === "running" && t.stage === task.stage && t.partition === task.partition);
  const global = overview.stages.some((s) => s.global && s.name === task.stage);
  return runs && !global ? "warn" : "bad";
}

/**
 * Returns the stages that have skipped or dead-lettered most of their latest records.
 * @param {Overview} overview
 */
export function failingStages({ stages, activity }) {
  return stages.flatMap(({ name }) => {
    const parts = Object.values(activity).flatMap((a) => {
      const latest = a?.latest?.[name];
      return a && latest ? [{ ...latest, age: a.at - latest.at }] : [];
    });
    // A node whose partitions have long been idle says nothing of the records that come now.
    const youngest = Math.min(...parts.map((p) => p.age)), recent = parts.filter((p) => p.age <= youngest + 1000 * patience);
    const all = sum(recent.map((p) => p.all)), failed = sum(recent.map((p) => p.failed));
    return 2 * failed > all ? [{ name, all, failed }] : [];
  });
}
