// @ts-check
// Builds elements. Strings only ever become text nodes, so nothing that a record holds can be markup.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} namespace */
const builder = (namespace) =>
  /** @type {(tag: string, attributes?: Record<string, string | number>, ...children: Content[]) => Element} */
  (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.append(...children);
    return element;
  };

export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/**
 * What each part is to hold once the reader's selection has left it.
 * @type {Map<string, Element[]>}
 */
const heldBack = new Map();

/**
 * Replaces what a part of the page holds. If that would take away text that the reader has selected, the part waits, and says so.
 * @param {string} id
 * @param {Element[]} children
 */
export function show(id, ...children) {
  const part = byId(id), selection = getSelection();
  const same = children.length === part.children.length && children.every((child, i) => child.isEqualNode(part.children[i]));
  const selected = selection?.type === "Range" && [...part.children].some((child) => selection.containsNode(child, true));
  heldBack.delete(id);
  if (!same && selected) heldBack.set(id, children);
  else if (!same) part.replaceChildren(...children);
  part.classList.toggle("paused", heldBack.has(id));
  byId("paused").hidden = !heldBack.size;
}

document.addEventListener("selectionchange", () => {
  for (const [id, children] of [...heldBack]) show(id, ...children);
});

/** @type {(tone: string, ...words: Content[]) => Element} */
export const state = (tone, ...words) => html("span", { class: `state ${tone}` }, ...words);

/** @param {string} text */
export const code = (text) => html("code", {}, text);

/** @param {string} text */
export const note = (text) => html("p", { class: "dim" }, text);

/**
 * Leaves out the columns that are empty in every row.
 * @template Row
 * @param {Row[]} rows
 * @param {[name: string, cell: (row: Row) => Content, style?: string][]} columns
 */
export function table(rows, columns) {
  const used = columns.filter(([, cell, style]) => style === "prose" || rows.some((row) => cell(row) !== ""));
  const head = html("tr", {}, ...used.map(([name, , style = ""]) => html("th", { class: style }, name)));
  const body = html("tbody");
  for (const row of rows) {
    body.append(html("tr", {}, ...used.map(([name, cell, style = ""]) => html("td", { class: style, "data-name": name }, cell(row)))));
  }
  return html("table", {}, html("thead", {}, head), body);
}
