// @ts-check
// Lists the latest dead letters and parked records.

import { ask } from "./ask.js";
import { code, html, note, show, table } from "./dom.js";
import { moment, origin, whole } from "./format.js";

let asking = false;

export async function refreshRejects() {
  if (asking) return;
  asking = true;
  /** @type {{dead_letters: Rejects, parked: Rejects} | null} */
  const answer = await ask("page/rejects", 15).catch(() => null); // the top of the page says that the node is silent
  asking = false;
  if (!answer) return;
  show("dead-letters", ...listed(answer.dead_letters, "This job has no dead-letter topic."));
  show("parked", ...listed(answer.parked, "No step of this job parks late records."));
}

/** @type {(rejects: Rejects, never: string) => Element[]} */
function listed({ topic, records, older, error }, never) {
  if (!topic) return [note(never)];
  if (error) return [html("p", {}, `Topic ${topic} cannot be listed: `, code(error))];
  if (!records?.length) return [note(older ? `None of this job among the latest records of topic ${topic}.` : `None in topic ${topic}.`)];
  return [table(records, [
    ["Step", (r) => r.step, "wraps"],
    ["Cause", (r) => code(r.cause), "prose"],
    ["Origin", (r) => (r.record ? origin(r.record) : "no record"), "wraps"],
    ["Record time (UTC)", (r) => moment(r.time)],
    ["Key", (r) => excerpt(r.key), "wraps"],
    ["Value", (r) => excerpt(r.value), "wraps"],
  ]), note(`Newest first, from topic ${topic}${older ? ", which has older records too" : ""}.`)];
}

/** @param {Excerpt | null} bytes */
function excerpt(bytes) {
  const aside = (/** @type {string} */ text) => html("span", { class: "dim" }, text);
  if (!bytes) return aside("null");
  return html("span", {}, bytes.base64 ? aside("base64 ") : "", code(bytes.text), bytes.cut ? aside(`… of ${whole(bytes.size)} bytes`) : "");
}
