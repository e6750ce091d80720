// @ts-check
// Says at the top of the page how the job is doing, and why.

import { html, note, show } from "./dom.js";
import { failureOf } from "./events.js";
import { count, duration, short, some, sum, whole } from "./format.js";
import { failingStages, lagOf, toneOf, worstFirst } from "./health.js";

const mostReasons = 8, mostNames = 4;
/** For how many seconds the loss of a node is mentioned here. */
const lossLasts = 600;

/** @typedef {{tone: Tone, headline: string, who: string, why: Content[]}} Reason */

/**
 * @param {Overview} overview
 * @param {Task[]} tasks
 */
export function showVerdict(overview, tasks) {
  const live = overview.end ? [] : [...warnings(overview, tasks), ...troubles(overview, tasks)];
  const reasons = [...failures(overview), ...live].sort((a, b) => worstFirst.indexOf(a.tone) - worstFirst.indexOf(b.tone));
  const { tone, headline } = reasons[0] ?? (overview.end ? { tone: "busy", headline: "Stopped" } : { tone: "good", headline: "Running" });
  const running = tasks.filter((t) => t.phase === "running" && !t.stalled).length;
  const lag = `${tone === "bad" ? "last known " : ""}lag of ${whole(lagOf(tasks))}`; // only a task that runs knows its lag
  const summary = `${count(running, "task")} running on ${count(Object.keys(overview.activity).length, "node")}, with a ${lag}.`;
  show("verdict", html("section", { class: tone },
    html("h2", {}, headline),
    html("ul", {}, ...reasons.slice(0, mostReasons).map((r) => html("li", {}, html("b", {}, r.who), ": ", ...r.why))),
    ...(reasons.length > mostReasons ? [note(`The tables below have ${reasons.length - mostReasons} more.`)] : []),
    note(overview.end ? "This node has ended. Any others that run the job have the same page." : summary + leftOut(overview) + lastLoss(overview))));
  document.title = `${headline} · ${overview.app} · Levada`;
}

/** @type {(overview: Overview) => Reason[]} */
function failures({ end, failures }) {
  const own = end?.kind === "failed" ? [end] : [];
  return [...own, ...(failures ?? []).filter((e) => !own.some((o) => o.task === e.task))].map((e) => ({
    tone: "bad", headline: "The job failed", who: e.task ?? `node ${e.node ?? ""}`.trim(), why: failureOf(e),
  }));
}

/** @type {(overview: Overview, tasks: Task[]) => Reason[]} */
function warnings(overview, tasks) {
  /** @type {Reason[]} */
  const found = failingStages(overview).map(({ name, all, failed }) => ({
    tone: "warn", headline: "Most records fail", who: name,
    why: [`${whole(failed)} of its last ${count(all, "record")} failed, and were skipped or became dead letters`],
  }));
  const behind = tasks.filter((t) => t.trend > 0);
  if (behind.length) {
    const why = [`the lag keeps growing, by about ${short(sum(behind.map((t) => t.trend)))} offsets a second`];
    found.push({ tone: "warn", headline: "Falling behind", who: some(behind.map((t) => t.name), mostNames), why });
  }
  return found;
}

/**
 * Returns the nodes and tasks that are not simply running, with those together that have one reason.
 * @type {(overview: Overview, tasks: Task[]) => Reason[]}
 */
function troubles({ nodes }, tasks) {
  const stuck = tasks.filter((t) => t.tone === "bad").length;
  const headlines = {
    bad: stuck ? `${count(stuck, "task")} stuck` : "A node does not answer",
    warn: "Waiting",
    busy: nodes.some((n) => n.state === "leaving") ? "Handing over"
      : tasks.some((t) => t.phase === "restoring") ? "Restoring"
      : nodes.some((n) => n.state === "unready") ? "Starting" : "Handing over",
    good: "",
  };
  const all = [
    ...nodes.map((n) => ({ name: `node ${n.node}`.trim(), waiting: n.waiting || n.state, tone: toneOf(n), stalled: 0 })),
    ...tasks.filter((t) => t.phase !== "running" || t.stalled).map((t) => ({ ...t, waiting: t.waiting || t.phase })),
  ].filter((t) => t.tone !== "good");
  return [...Map.groupBy(all, (t) => t.tone + t.waiting).values()].map((those) => {
    const { tone, waiting } = those[0], stalled = Math.max(...those.map((t) => t.stalled));
    const why = [stalled ? `no progress for ${duration(stalled)}: ` : "", waiting.split("\n")[0]];
    return { tone, headline: headlines[tone], who: some([...new Set(those.map((t) => t.name))], mostNames), why };
  });
}

/** The counters of records that reached no result, and what to call them. */
const losses = { late: "late", missed: "with no row to join", skipped: "skipped", dead_letter: "dead-lettered", null_key: "with no key", null_value: "with no value" };

/** @param {Overview} overview */
function leftOut(overview) {
  const stages = Object.values(overview.activity).flatMap((a) => Object.values(a?.counters ?? {}));
  const parts = Object.entries(losses).flatMap(([counter, words]) => {
    const n = sum(stages.map((counters) => counters[counter] ?? 0));
    return n ? [`${whole(n)} ${words}`] : [];
  });
  return parts.length ? ` Records left out since these nodes started: ${parts.join(", ")}.` : "";
}

/** @param {Overview} overview */
function lastLoss({ events, activity, node }) {
  const loss = events?.findLast((e) => e.kind === "lost"), now = activity[node]?.at ?? NaN;
  return loss && now - loss.time < 1000 * lossLasts ? ` Node ${loss.node} was lost a short while ago: see the events.` : "";
}
