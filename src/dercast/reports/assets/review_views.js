// The editor's cards. Each function renders the state; `run(commandName, ...arguments)` handles a click.

import { createElement, createMeter } from "./dom.js";
import { formatPercent, formatTimestamp } from "./format.js";

export const DIGIT_KEY_COUNT = 9;

const formatRange = ({ start, end }) => `${formatTimestamp(start)}–${formatTimestamp(end)}`;
const createKeyHint = (key) => key && createElement("kbd.keys", { "aria-hidden": "true" }, key);

// `id` lets the focus survive a render.
function createButton(id, key, label, onclick, attributes = {}) {
  return createElement("button", { type: "button", id, onclick, "aria-keyshortcuts": key, ...attributes }, createKeyHint(key), label);
}

const createSpeakerLabel = (label, colors) =>
  createElement("span.item-label", {}, createElement("span.swatch", { style: { background: `var(--${colors.get(label) ?? "neutral"})` } }), label);

export function createProgress({ lines, queue, confusion, initial_confusion: initialConfusion, der, initial_der: initialDer }) {
  const createMetric = (id, name, value, detail) => createElement("div", { id },
    createElement("h2", {}, name), createElement("strong", {}, value), createElement("span.muted", {}, detail));
  return [
    createMetric("confusion", "Confusion left", formatPercent(confusion), `estimated, from ${formatPercent(initialConfusion)}`),
    createMetric("der", "DER left", formatPercent(der), `estimated, from ${formatPercent(initialDer)}`),
    createMetric("confirmed", "Confirmed", (lines.length - queue.length).toLocaleString(), `of ${lines.length.toLocaleString()} lines`),
  ];
}

export function createLineView({ state, line, splitTime, colors }, run) {
  const createCommandButton = (name, key, label, isEnabled = true, className = null) =>
    createButton(name, key, label, () => run(name), { disabled: isEnabled ? null : "", class: className });
  const undoButton = createCommandButton("undo", "U", "Undo", state.last_edit != null);
  if (!line) {
    return [
      createElement("h2", {}, "Every line is confirmed"),
      createElement("p.help", {}, "Stop the command with Ctrl+C, or click a line in the timeline to change it."),
      createElement("div.buttons", {}, undoButton),
    ];
  }
  const createContext = (neighbor) => neighbor?.text && createElement("p.context", {}, `${neighbor.label}: ${neighbor.text}`);
  const duration = line.end - line.start;
  const slider = createElement("input", {
    type: "range", id: "split-time", "aria-label": "Split point", min: line.start, max: line.end, step: "any", value: splitTime,
    oninput: () => run("setSplitTime", Number(slider.value)),
  });
  return [
    createElement("div.toolbar", {},
      createElement("h2.time-range", {}, `${formatRange(line)}  ·  ${duration.toFixed(1)} s`),
      line.isConfirmed
        ? createElement("strong", {}, "✓ Confirmed")
        : createElement("span.value", {}, createMeter(line.risk), createElement("span", {}, `${formatPercent(line.risk, 0)} risk`))),
    createElement("p.labels", {},
      createSpeakerLabel(line.label, colors),
      line.suggestion != null && createElement("span.suggestion", {},
        createElement("span.muted", {}, "→ "), createSpeakerLabel(line.suggestion, colors),
        createElement("span.muted", {}, ` suggested, ${formatPercent(line.probability, 0)}`))),
    createElement("div.buttons.decisions", {},
      createCommandButton("togglePlayback", "Space", "Play"),
      createCommandButton("accept", "A", line.suggestion == null ? "Confirm" : "Accept", true, "primary"),
      createCommandButton("reject", "R", "Reject", line.suggestion != null),
      createCommandButton("assignByName", "N", "Name…"),
      createCommandButton("selectNext", "↓", "Skip"),
      undoButton),
    line.text && createElement("div.transcript", {},
      createContext(state.lines[line.index - 1]), createElement("p.line-text", {}, line.text), createContext(state.lines[line.index + 1])),
    line.changeTime != null && !line.isConfirmed &&
      createElement("p.note", {}, `The speaker may change at ${formatTimestamp(line.changeTime)}: play each side, and split the line if so.`),
    createElement("div.split", {},
      createElement("label", { for: "split-time" }, "Split point ", createElement("output", {}, formatTimestamp(splitTime))), slider,
      createElement("div.buttons", {},
        createCommandButton("playBeforeSplit", ",", "Play before"),
        createCommandButton("playAfterSplit", ".", "Play after"),
        createCommandButton("split", "S", "Split"))),
    state.confident_count > 0 && createElement("div.buttons", {}, createCommandButton("acceptConfident", "C",
      `Accept all suggestions of ${formatPercent(state.confident_probability, 0)} or more, unheard (${state.confident_count.toLocaleString()})`)),
  ];
}

export function createSpeakerView({ state: { speakers, merge }, line, colors }, run) {
  const createRow = ({ label, seconds }, index) => {
    const key = index < DIGIT_KEY_COUNT ? String(index + 1) : null;
    return createElement("li", {},
      createElement("div", {}, createSpeakerLabel(label, colors), " ", createElement("span.time-range", {}, formatTimestamp(seconds, 0))),
      createElement("div.buttons", {},
        createButton(`sample-${index}`, key && `⇧${key}`, "Sample", () => run("playSample", index), { "aria-label": `Play a sample of ${label}` }),
        createButton(`choose-${index}`, key, "Choose", () => run("assignByIndex", index), { "aria-label": `Choose ${label}`, disabled: line ? null : "" }),
        createButton(`rename-${index}`, null, "✎", () => run("rename", label), { "aria-label": `Rename ${label}`, title: "Rename" })));
  };
  const mergedLabel = merge?.speaker ?? line?.label;
  return [
    createElement("h2", {}, "Speakers"),
    merge && createElement("p.note", {}, `${merge.speaker} and ${merge.new_speaker} may be one person: compare their samples.`),
    createElement("ol.speakers", {}, speakers.map(createRow)),
    line && createElement("div.buttons", {},
      createButton("rename", "E", `Rename ${line.label}…`, () => run("rename")),
      speakers.length > 1 && createButton("merge", "M", `Merge ${mergedLabel}…`, () => run("merge"))),
  ];
}

export function createQueueView({ line: selectedLine, colors }, lines, run) {
  const createRow = (line) => createElement("li", {},
    createElement("button.item", { type: "button", tabindex: -1, "aria-current": line === selectedLine ? "true" : null, onclick: () => run("selectLine", line) },
      createElement("span.play-icon", { "aria-hidden": "true" }),
      createElement("span.time-range", {}, formatRange(line)),
      createElement("span", {}, createSpeakerLabel(line.label, colors), line.suggestion != null && createElement("span.muted", {}, ` → ${line.suggestion}`)),
      createElement("span.value", {}, createMeter(line.risk), createElement("span", {}, formatPercent(line.risk, 0))),
      line.text && createElement("span.item-text", {}, line.text)));
  return [createElement("h2", {}, "Next, by risk"), createElement("ol.items", {}, lines.map(createRow))];
}
