// The view of every recording or group, as a sortable and filterable table.

import { createCard, createDefinitionList, createElement, createMeter } from "./dom.js";
import { collator, findMax, formatInterval, formatPercent } from "./format.js";
import { createHeadlines } from "./headline.js";
import { getRowDer, hasDetail, pageData } from "./page_data.js";
import { PaginatedList } from "./paginated_list.js";
import { createTrendCard } from "./trend.js";

const TABLE_PAGE_SIZE = 100;
const MAX_HEADLINES = 6;
const STORAGE_KEY = `dercast ${location.pathname} ${pageData.columns.map(({ label }) => label)}`;

export function createOverview() {
  const { title, subtitle, headlines, trend, rows, metadata, notes, footnotes, columns } = pageData;
  const omittedCount = headlines.length - MAX_HEADLINES;
  const table = rows.length > 0 ? createTableCard() : null;
  const element = createElement("div", {},
    createElement("h1", { tabindex: -1 }, title),
    createElement("p.subtitle", {}, subtitle),
    notes.map((note) => createElement("p.note", {}, note)),
    createHeadlines(headlines.slice(0, MAX_HEADLINES)),
    omittedCount > 0 && createElement("p.note", {}, `${omittedCount.toLocaleString()} more hypotheses have higher pooled estimates.`),
    trend?.series.length > 0 && createTrendCard(trend, columns[0].label),
    table?.element,
    metadata.length + footnotes.length > 0 &&
      createCard("About these results", createDefinitionList(metadata), footnotes.map((note) => createElement("p.help", {}, note))));
  const focusRow = (rowIndex) => table?.list.focusRow(table.list.items.indexOf(rowIndex));
  return { title, element, lists: table ? [table.list] : [], focusRow };
}

// Sandboxed frames, and browsers that block cookies, throw on any access to sessionStorage.
function accessStorage(callback) {
  try {
    return callback(sessionStorage);
  } catch {
    return null;
  }
}

function createTableCard() {
  const { rows, columns, sort_column: sortColumn } = pageData;
  const rowIndices = [...rows.keys()];
  const maxDer = Math.min(findMax(rowIndices.map((rowIndex) => getRowDer(rowIndex) ?? 0), 0.4), 1);
  const cellRenderers = {
    text: (text) => text,
    list: (items) => items.map((item) => createElement("div", {}, item)),
    rate: (rate) => formatPercent(rate),
    interval: formatInterval,
    bar: (rate) => createElement("span.value", {}, createMeter(rate, maxDer), createElement("strong", {}, formatPercent(rate))),
  };
  const list = new PaginatedList(createElement("tbody"), TABLE_PAGE_SIZE, (rowIndex) =>
    createElement("tr", { tabindex: -1 }, rows[rowIndex].cells.map((value, columnIndex) => {
      const { kind } = columns[columnIndex];
      const content = value == null ? createElement("span.muted", {}, "–") : cellRenderers[kind](value);
      if (columnIndex) return createElement(`td.${kind}-cell`, {}, content);
      return createElement("th.text-cell", { scope: "row" }, hasDetail(rowIndex) ? createElement("a", { href: `#${rowIndex}` }, content) : content);
    })));

  const state = accessStorage((storage) => JSON.parse(storage.getItem(STORAGE_KEY))) ?? { sortColumn, descending: true, query: "" };
  const searchInput = createElement("input", {
    type: "search", placeholder: "Filter", "aria-label": "Filter the rows", value: state.query,
    oninput: () => updateTable({ query: searchInput.value }),
  });
  const matchCount = createElement("span.muted", { role: "status" });
  const headerCells = columns.map(({ label, kind }, columnIndex) => {
    const toggleSort = () =>
      updateTable({ sortColumn: columnIndex, descending: state.sortColumn === columnIndex ? !state.descending : kind !== "text" });
    return createElement(`th.${kind}-cell`, { scope: "col" }, createElement("button", { type: "button", onclick: toggleSort }, label));
  });

  function compareRows(...pair) {
    const [first, second] = pair.map((rowIndex) => [rows[rowIndex].cells[state.sortColumn]].flat()[0]);
    if (first == null || second == null) return (first == null) - (second == null); // Empty cells sort last in both directions.
    const difference = typeof first === "string" ? collator.compare(first, second) : first - second;
    return state.descending ? -difference : difference;
  }

  function updateTable(changes) {
    Object.assign(state, changes);
    accessStorage((storage) => storage.setItem(STORAGE_KEY, JSON.stringify(state)));
    const query = state.query.trim().toLowerCase();
    const matchesQuery = (cell) => typeof cell === "string" && cell.toLowerCase().includes(query);
    const matches = rowIndices.filter((rowIndex) => rows[rowIndex].cells.flat().some(matchesQuery));
    list.setItems(state.sortColumn == null ? matches : matches.sort(compareRows));
    matchCount.textContent = query && `${matches.length.toLocaleString()} of ${rows.length.toLocaleString()} match “${query}”`;
    headerCells.forEach((cell, columnIndex) => {
      cell.ariaSort = columnIndex === state.sortColumn ? (state.descending ? "descending" : "ascending") : null;
    });
  }

  updateTable({});
  const element = createElement("section.card", {},
    createElement("div.toolbar", {}, createElement("h2", {}, `By ${columns[0].label.toLowerCase()}`), matchCount, searchInput),
    createElement("div.table-scroll", {},
      createElement("table", {}, createElement("thead", {}, createElement("tr", {}, headerCells)), list.container)),
    list.moreButton);
  return { element, list };
}
