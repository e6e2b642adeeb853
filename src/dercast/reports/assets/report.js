// The report's entry point. The URL fragment selects the view, so that Back works and links can name a recording.

import { createElement } from "./dom.js";
import { createOverview } from "./overview.js";
import { findSingleRecordingRow, hasDetail, pageData } from "./page_data.js";
import { createRecordingView } from "./recording.js";

const mainElement = createElement("main");
const audioStatement = pageData.links ? "This file contains no audio." : "This file contains the recordings' audio.";
document.body.prepend(
  createElement("header", {}, createElement("span.logo", { "aria-hidden": "true" }), createElement("strong", {}, "dercast")),
  mainElement,
  createElement("footer.muted", {}, `Made by dercast ${pageData.version}. ${audioStatement}`));

let overview = null; // Cached, with its scroll position, while a recording is open.
let currentView = null;
let currentRowIndex = null;

function renderRoute() {
  const fragment = location.hash.slice(1);
  const [previousView, previousRowIndex] = [currentView, currentRowIndex];
  if (overview && previousView === overview) overview.scrollY = scrollY;
  previousView?.close?.();
  currentRowIndex = hasDetail(fragment) ? Number(fragment) : findSingleRecordingRow();
  currentView = currentRowIndex == null ? (overview ??= createOverview()) : createRecordingView(currentRowIndex);
  document.title = `${currentView.title} · dercast`;
  mainElement.replaceChildren(currentView.element);
  if (!previousView) return;
  mainElement.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, currentView.scrollY ?? 0);
  currentView.focusRow?.(previousRowIndex);
}

function setPrinting(isPrinting) {
  for (const list of currentView.lists) list.setPrinting(isPrinting);
  currentView.redraw?.();
}

addEventListener("hashchange", renderRoute);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", ({ matches }) => setPrinting(matches));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => currentView.redraw?.());
renderRoute();
