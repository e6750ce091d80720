// @ts-check
// The store browser. Keys and values arrive as JSON text and are never parsed, so every digit stays.

import { ask } from "./ask.js";
import { byId, code, html, note, show, table } from "./dom.js";
import { moment } from "./format.js";

const pageSize = 25;

/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * The node whose stores are listed, once they are, and those of them that have windows.
 * @type {string | undefined}
 */
let listedBy;
/** @type {Set<string>} */
let windowed = new Set();
/** @type {Overview["activity"]} */
let activity = {};

/** The store and the parameters of the search, and the cursors of its pages up to the one shown. */
let store = "", parameters = new URLSearchParams(), cursors = [""];
/**
 * The cursors up to the page that each button leads to, if there is one.
 * @type {{previous?: string[], next?: string[]}}
 */
let turns = {};
/** Counts requests, so that a slow answer never replaces a later one. */
let asked = 0;
/** Set while the page shows an error or no row, either of which may pass by itself. */
let unsettled = false;

for (const id of ["store", "match", "reverse"]) byId(id).onchange = find;
byId("search").onsubmit = (event) => {
  event.preventDefault();
  find();
};
byId("previous").onclick = () => turns.previous && turnTo(turns.previous);
byId("next").onclick = () => turns.next && turnTo(turns.next);

/**
 * Lists the stores of a node that is new to the page, and repeats a search that has found nothing.
 * @param {Overview} overview
 */
export async function refreshStores(overview) {
  activity = overview.activity;
  if (unsettled) turnTo(cursors);
  if (listedBy === overview.node) return;
  /** @type {{stores?: {name: string, kind: string}[]}} */
  const { stores } = await ask("v1/stores", 5).catch(() => ({})); // it is asked again with the next overview
  if (!stores) return;
  listedBy = overview.node;
  windowed = new Set(stores.filter((s) => s.kind === "windowed").map((s) => s.name));
  byId("search").hidden = !stores.length;
  if (!stores.length) return show("rows", note("This job has no table or store to query."));
  byId("store").replaceChildren(...stores.map(({ name }) => html("option", { value: name }, name)));
  if (stores.some((s) => s.name === store)) field("store").value = store;
  else find();
}

function find() {
  store = field("store").value;
  parameters = new URLSearchParams({ [field("match").value]: field("text").value, limit: String(pageSize) });
  if (field("reverse").checked) parameters.set("reverse", "true");
  byId("windows").hidden = !windowed.has(store);
  if (windowed.has(store)) {
    parameters.set("since", timeIn("since", 0));
    parameters.set("until", timeIn("until", 999)); // the listing shows whole seconds
  }
  turnTo([""]);
}

/**
 * Returns a field's time in milliseconds if it is written as the listing does, and else its text, for the node to judge.
 * @type {(id: string, milliseconds: number) => string}
 */
function timeIn(id, milliseconds) {
  const text = field(id).value.trim(), [, day, clock = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/.exec(text) ?? [];
  const time = day ? Date.parse(`${day}T${clock}Z`) : NaN;
  return Number.isNaN(time) ? text : String(time + milliseconds);
}

/**
 * A button that is disabled would lose the focus, so these only say that they are.
 * @param {typeof turns} to
 */
function allowTurns(to) {
  turns = to;
  byId("previous").ariaDisabled = String(!to.previous);
  byId("next").ariaDisabled = String(!to.next);
}

/** @param {string[]} trail */
async function turnTo(trail) {
  const request = ++asked, previous = trail.length > 1 ? trail.slice(0, -1) : undefined;
  unsettled = false;
  allowTurns({ previous });
  const path = `page/stores/${encodeURIComponent(store)}?${parameters}&cursor=${encodeURIComponent(trail.at(-1) ?? "")}`;
  /** @type {Rows | Error} */
  const answer = await ask(path, 30).catch((error) => error);
  if (request !== asked) return;
  cursors = trail;
  unsettled = answer instanceof Error || (!answer.records.length && answer.cursor === null);
  if (answer instanceof Error) return show("rows", html("p", { class: "state bad" }, answer.message));
  allowTurns({ previous, next: answer.cursor === null ? undefined : [...trail, answer.cursor] });
  if (unsettled) return show("rows", html("p", {}, answer.missing ? `${answer.missing}.` : "No records.", expiry(answer)));
  show("rows", listed(answer), note(`Page ${trail.length}, as read at ${moment(Date.now())} UTC.`));
}

/**
 * Explains why a search of windows may have found none.
 * @param {Rows} rows
 */
function expiry({ windows, readings }) {
  if (!windows) return "";
  const oldest = Math.min(...Object.values(activity).flatMap((a) => (readings ?? []).map((r) => a?.oldest_windows?.[windows]?.[r.partition] ?? Infinity)));
  if (oldest === Infinity) return " Any window that there was has expired.";
  const bound = (/** @type {string} */ name) => Number(parameters.get(name) || NaN);
  if (oldest === 0 || bound("since") >= oldest) return "";
  const lead = bound("until") < oldest ? " Any window of that time has expired: the store" : " Older windows have expired: the store";
  return `${lead} keeps none that ended before ${moment(oldest)} UTC.`;
}

/**
 * Escapes the characters of a key that cannot be seen, or that a browser would change in a copy.
 * @param {string} json
 */
const visible = (json) => json.replace(/(?! )[\p{C}\p{Z}]/gu, (c) => c.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join(""));

/** @param {Rows} rows */
function listed({ records }) {
  if (!records.length) return html("p", {}, "No records so far; the next page may have some.");
  return table(records, [
    ["Key", (r) => code(visible(r.key)), "key"],
    ["Window from", (r) => moment(r.window_start)],
    ["To", (r) => moment(r.window_end)],
    ["Value", (r) => code(r.value), "prose"],
    ["Time (UTC)", (r) => moment(r.time)],
  ]);
}
