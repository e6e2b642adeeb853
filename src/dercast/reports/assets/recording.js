// The view of one hypothesis for one recording.

import { createCard, createDefinitionList, createElement, createMeter } from "./dom.js";
import { formatPercent, formatTimestamp } from "./format.js";
import { createHeadlines } from "./headline.js";
import { buildErrorLanes, buildSpeakerLanes, getDuration, parseRegions, parseTurns } from "./lanes.js";
import { findHypothesisRows, findSingleRecordingRow, getRowDer, pageData, readAudioSource, readDetail } from "./page_data.js";
import { PaginatedList } from "./paginated_list.js";
import { Player } from "./player.js";
import { Timeline } from "./timeline.js";

const LIST_PAGE_SIZE = 12;

export function createRecordingView(rowIndex) {
  const detail = readDetail(rowIndex);
  const { groups, lists, legend } = detail.reference ? buildScoreContent(detail) : buildEstimateContent(detail);
  const player = new Player(readAudioSource(rowIndex));
  const timeline = new Timeline(groups, detail.duration, player, playItem);
  const buttonByItem = new WeakMap();

  function selectItem(item) {
    buttonByItem.get(timeline.selectedItem)?.removeAttribute("aria-current");
    buttonByItem.get(item)?.setAttribute("aria-current", "true");
    timeline.selectItem(item);
  }

  function playItem(item) {
    selectItem(item);
    player.play(item.start, item.end);
  }

  function renderItem(item) {
    function handleKey(event) {
      if (event.key !== " ") return;
      event.preventDefault(); // Space would click the button, which restarts the item.
      if (event.repeat) return;
      selectItem(item);
      player.toggleRange(item.start, item.end);
    }
    const button = createElement("button.item", { type: "button", onclick: () => playItem(item), onkeydown: handleKey },
      createElement("span.play-icon.needs-audio", { "aria-hidden": "true" }),
      createElement("span.time-range", {}, `${formatTimestamp(item.start)}–${formatTimestamp(item.end)}`),
      createElement("span.item-label", {}, item.kind && createElement(`span.swatch.${item.kind}`), item.label),
      item.risk == null
        ? createElement("span.value", {}, `${getDuration(item).toFixed(2)} s`)
        : createElement("span.value", {}, createMeter(item.risk), createElement("span", {}, formatPercent(item.risk, 0))),
      item.suggestion && createElement("span.item-text.suggestion", {}, `Suggested speaker: ${item.suggestion}`),
      item.text && createElement("span.item-text", {}, item.text));
    buttonByItem.set(item, button);
    return createElement("li", {}, button);
  }

  const listCard = createListCard(lists, renderItem);
  const confusionCard = detail.confusions?.length > 0 && createConfusionCard(detail.confusions);
  const hypothesisRows = findHypothesisRows(rowIndex);
  const subtitle = [detail.hypothesis && `Hypothesis: ${detail.hypothesis}`, detail.duration && `Duration: ${formatTimestamp(detail.duration, 0)}`];
  const hasLanes = groups.some(({ lanes }) => lanes.length);
  const element = createElement("div", {},
    findSingleRecordingRow() == null && createElement("a.back", { href: "#" }, "← All recordings"),
    createElement("h1", { tabindex: -1 }, detail.id),
    createElement("p.subtitle", {}, subtitle.filter(Boolean).join("  ·  ")),
    hypothesisRows.length > 1 && createRanking(hypothesisRows, rowIndex),
    detail.notes.map((note) => createElement("p.note", {}, note)),
    createHeadlines([detail.headline]),
    hasLanes && player.notice,
    hasLanes && createElement("section.card", {},
      createElement("div.toolbar", {}, createElement("h2", {}, "Timeline"), player.element, timeline.controls),
      timeline.element,
      createElement("p.help", { id: "timeline-help" },
        legend,
        createElement("span.needs-audio", {}, "Click to play. "),
        createElement("span.keys", {}, "Drag or use ← and → to scroll; + and − zoom, and 0 fits. ",
          createElement("span.needs-audio", {}, "Space pauses.")))),
    createElement("div.columns", {},
      lists.length > 0 && listCard.element,
      createElement("div", {},
        confusionCard.element,
        detail.faults?.length > 0 && createCard("Speaker faults",
          createElement("ul.advice", {}, detail.faults.map((fault) => createElement("li", {}, fault)))),
        createDiagnosticsCard(detail),
        createCard(detail.reference ? "Protocol" : "Model and protocol", createDefinitionList(detail.metadata),
          detail.features?.length > 0 &&
            createElement("details", {}, createElement("summary", {}, "Features"), createDefinitionList(detail.features))))));
  const updateAudioClass = () => element.classList.toggle("no-audio", !player.hasAudio);
  player.addEventListener("sourcechange", updateAudioClass);
  updateAudioClass();
  return {
    title: detail.id, element, lists: [...listCard.lists, ...(confusionCard.lists ?? [])],
    close: () => player.close(), redraw: () => timeline.draw(),
  };
}

function buildEstimateContent(detail) {
  const turns = parseTurns(detail.turns);
  const regions = detail.regions && parseRegions(detail.regions);
  const turnsWithRisk = turns.filter(({ risk }) => risk != null);
  const hasRisks = turnsWithRisk.length > 0;
  const isTooShort = (item) => item.risk != null && !item.kind && getDuration(item) < detail.min_audible_seconds;
  const sortByRisk = (items) => items.toSorted((first, second) =>
    isTooShort(first) - isTooShort(second) || second.risk - first.risk || first.start - second.start);
  const riskLanes = hasRisks ? [{ label: "Wrong speaker", color: "risk", drawsRisk: true, items: turnsWithRisk }] : [];
  const turnOrder = hasRisks ? "By risk: the probability that the speaker is wrong." : "By time: this model gives no risk for turns.";
  return {
    groups: [
      { title: "Speakers", lanes: buildSpeakerLanes(turns) },
      { title: "Risk", lanes: [...riskLanes, ...(regions ? buildErrorLanes(regions, true) : [])] },
    ],
    lists: [
      turns.length > 0 && { title: "Turns", caption: turnOrder, items: sortByRisk(turns) },
      detail.changes?.length > 0 && {
        title: "Speaker changes", caption: "Parts of turns that are probably another speaker's.", items: sortByRisk(parseTurns(detail.changes)),
      },
      regions && { title: "Regions", caption: "Segments that are probably wrong, by risk.", items: sortByRisk(regions) },
    ].filter(Boolean),
    legend: hasRisks && "Striped turns have a risk of 50% or more, and a taller bar is a higher risk. ",
  };
}

function buildScoreContent(detail) {
  const regions = parseRegions(detail.regions);
  const referenceLanes = buildSpeakerLanes(parseTurns(detail.reference));
  const unscored = detail.unscored.map(([start, end]) => ({ start, end, label: "Not scored" }));
  const unscoredLanes = unscored.length ? [{ label: "Not scored", color: "neutral", items: unscored }] : [];
  const items = regions.toSorted((first, second) => getDuration(second) - getDuration(first) || first.start - second.start);
  return {
    groups: [
      { title: "Reference", lanes: referenceLanes },
      { title: "Hypothesis", lanes: buildSpeakerLanes(parseTurns(detail.turns), new Map(detail.mapping), referenceLanes) },
      { title: "Errors", lanes: [...buildErrorLanes(regions, false), ...unscoredLanes] },
    ],
    lists: [{ title: "Errors", caption: "Longest first.", items }],
  };
}

// Shows one of `definitions` at a time on screen, and all of them in print.
function createListCard(definitions, renderItem) {
  const panels = definitions.map(({ title, caption, items }, index) => {
    const list = new PaginatedList(createElement("ol.items"), LIST_PAGE_SIZE, renderItem);
    list.setItems(items);
    const label = `${title} (${items.length.toLocaleString()})`;
    const element = createElement("div.panel", {},
      createElement("p.help", {}, createElement("strong.print-only", {}, label), items.length ? caption : "There are none."),
      list.container, list.moreButton);
    return { list, element, tab: createElement("button", { type: "button", onclick: () => selectPanel(index) }, label) };
  });
  function selectPanel(selectedIndex) {
    panels.forEach(({ element, tab }, index) => {
      tab.setAttribute("aria-pressed", index === selectedIndex);
      element.classList.toggle("print-only", index !== selectedIndex);
    });
  }
  selectPanel(0);
  const element = createElement("section.card", {},
    createElement("div.toolbar", {}, createElement("h2", {}, "What to check"), createElement("div.buttons", {}, panels.map(({ tab }) => tab))),
    panels.map((panel) => panel.element));
  return { element, lists: panels.map(({ list }) => list) };
}

function createConfusionCard(confusions) {
  const list = new PaginatedList(createElement("ol.confusions"), LIST_PAGE_SIZE, ([description, seconds]) =>
    createElement("li", { tabindex: -1 }, createElement("span", {}, description), createElement("span.value", {}, `${seconds.toFixed(2)} s`)));
  list.setItems(confusions);
  return { element: createCard("Who was confused with whom", list.container, list.moreButton), lists: [list] };
}

function createDiagnosticsCard({ largest_error: largestError, diagnostics }) {
  if (!largestError && !diagnostics) return null;
  const card = createCard("Diagnostics",
    largestError && createElement("p.largest-error", {}, largestError),
    diagnostics && createElement("p.help", {}, diagnostics.heading),
    diagnostics && createElement("ul.advice", {}, diagnostics.items.map(([cause, text]) =>
      createElement("li", {}, createElement("strong", {}, cause), text))));
  card.classList.toggle("urgent", Boolean(largestError));
  return card;
}

function createRanking(rowIndices, currentRowIndex) {
  return createElement("nav.ranking", { "aria-label": "Hypotheses, best first" }, rowIndices.map((rowIndex, index) =>
    createElement("a", { href: `#${rowIndex}`, "aria-current": rowIndex === currentRowIndex ? "page" : null },
      `${index + 1}. ${pageData.rows[rowIndex].cells[1]}`, createElement("strong", {}, formatPercent(getRowDer(rowIndex))))));
}
