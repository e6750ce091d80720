// @ts-check
// Asks for the cluster's state again and again, and says so when the node has ended or stops answering.

import { ask } from "./ask.js";
import { showCharts } from "./charts.js";
import { byId, html, show } from "./dom.js";
import { showEvents } from "./events.js";
import { moment } from "./format.js";
import { judge } from "./health.js";
import { rateBetween } from "./rates.js";
import { refreshRejects } from "./rejects.js";
import { refreshStores } from "./stores.js";
import { showErrors, showNodes, showTasks } from "./tables.js";
import { showTopology } from "./topology.js";
import { showVerdict } from "./verdict.js";

/** In seconds. The node holds a request for up to 2, and then waits up to 2 for the others. */
const pause = 1, patience = 8;

/** By this the node knows the page, and tells it how it ends. */
const viewer = Math.random().toString(36).slice(2);

/** @type {Overview | undefined} */
let last;
/** When the node last answered, and when the figures are from. */
let heardAt = "", figuresAt = "";

/** @param {Overview} overview */
function showAll(overview) {
  // A node that has just been restarted has yet to read these.
  overview.events ??= last?.events;
  overview.failures ??= last?.failures;
  const tasks = judge(overview), rate = rateBetween(last, overview);
  last = overview;
  heardAt = `${moment(Date.now())} UTC`;
  byId("app").textContent = overview.app;
  show("asked", html("span", {}, overview.node ? `from node ${overview.node} at ${heardAt}` : heardAt));
  showVerdict(overview, tasks);
  showEvents(overview.events ?? []);
  showErrors(overview);
  if (!overview.end || !figuresAt) { // a node that has left knows nothing of the others
    figuresAt = heardAt;
    showCharts(overview);
    showTopology(overview.stages, tasks, rate);
    showNodes(overview);
    showTasks(tasks);
  }
  if (overview.end) return showEnd(overview.end);
  showBar("", "");
  refreshRejects();
  refreshStores(overview);
}

/** @type {(kind: "" | "stopped" | "failed" | "silent", text: string) => void} */
function showBar(kind, text) {
  document.body.className = kind;
  byId("offline").hidden = !kind;
  if (byId("offline").textContent !== text) byId("offline").textContent = text;
}

/** @param {JobEvent} end */
function showEnd({ kind }) {
  const stale = `The figures in grey are from ${figuresAt}.`;
  if (kind === "failed") showBar("failed", `This node has ended with the error below. ${stale}`);
  else showBar("stopped", `This node has stopped cleanly. ${stale}`);
}

/** @param {Error} error */
function showSilence(error) {
  if (last?.end) return; // its last word stands
  const stale = heardAt && ` What is below is from ${heardAt}.`;
  showBar("silent", `This node is not answering: ${error.message}.${stale} Any other node has the same page.`);
  document.title = "Not answering · Levada";
}

for (;;) {
  try {
    /** @type {Overview} */
    const overview = await ask(`page/overview?${viewer}`, patience);
    showAll(overview);
    if (overview.held) continue;
  } catch (error) {
    showSilence(/** @type {Error} */ (error));
  }
  await new Promise((resolve) => setTimeout(resolve, 1000 * pause));
}
