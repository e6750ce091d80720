// @ts-check
// Tells what has happened to the job's nodes and tasks.

import { code, html, note, show, state, table } from "./dom.js";
import { count, moment, origin } from "./format.js";

/**
 * Says where a failure was, and why.
 * @param {JobEvent} e
 * @returns {Content[]}
 */
export function failureOf({ step, record, cause = "" }) {
  if (!step) return [code(cause)];
  return ["step ", html("b", {}, step), ` failed on ${record ? origin(record) : "work that time set off"}: `, code(cause)];
}

/** @type {(e: JobEvent) => string} */
const nodeOf = (e) => `Node ${e.node}${e.address ? ` at ${e.address}` : ""}`;

/** @type {Record<string, [name: string, tone: string, tell: (e: JobEvent, all: JobEvent[]) => Content[]] | undefined>} */
const kinds = {
  joined: ["Node joined", "", (e) => [`${nodeOf(e)} joined.`]],
  stopped: ["Node stopped", "", (e) => [`${nodeOf(e)} stopped cleanly.`]],
  lost: ["Node lost", "warn", (e) => [`${nodeOf(e)} was lost: its heartbeats ended with no goodbye.`]],
  moved: ["Tasks moved", "", movesOf],
  task_failed: ["Task failed", "warn", (e) => [`${e.task} failed on node ${e.node}: `, ...failureOf(e)]],
  failed: ["Job failed", "bad", (e) => [`${nodeOf(e)} ended${e.task ? ` in task ${e.task}` : ""}: `, ...failureOf(e)]],
  recovered: ["Recovered", "good", (e) => [`${e.task} runs on node ${e.node}, and has got past its failure.`]],
};

/** @type {(e: JobEvent, all: JobEvent[]) => Content[]} */
function movesOf({ moves = [], more }, all) {
  const lines = moves.map(({ from, to, why, tasks }) => {
    const names = Object.entries(tasks).flatMap(([stage, partitions]) => partitions.map((p) => `${stage}-${p}`));
    const failed = all.some((e) => e.kind === "failed" && e.node === from);
    const reason = {
      left: `, because ${from} ${failed ? "failed" : "was stopped"}`,
      lost: `, because ${from} was lost`,
      restarted: ", which is the same node, restarted",
      full: `, because the disk of ${from} is full`,
      balance: ", to even out the load",
    }[why] ?? "";
    return html("p", {}, html("b", {}, names.join(", ")), `${from ? ` moved from ${from}` : " went"} to ${to || "no node"}${reason}.`);
  });
  return more ? [...lines, html("p", {}, `And ${count(more, "more task")}.`)] : lines;
}

/** @param {JobEvent[]} events oldest first */
export function showEvents(events) {
  const rows = events.toReversed().flatMap((e) => {
    const kind = kinds[e.kind];
    return kind ? [{ time: e.time, name: state(kind[1], kind[0]), story: html("div", {}, ...kind[2](e, events)) }] : [];
  });
  show("events", !rows.length ? note("None yet.") : table(rows, [
    ["Time (UTC)", (r) => moment(r.time)],
    ["Event", (r) => r.name],
    ["What happened", (r) => r.story, "prose"],
  ]));
}
