// Converts a recording's turns and regions into timeline lanes.
// A lane is { label, color, items, drawsRisk }; an item is { start, end, label, risk, text, kind }.

import { ERROR_LABELS, collator, formatPercent, formatTimestamp } from "./format.js";

const MAX_SPEAKER_LANES = 20;
export const SPEAKER_COLOR_COUNT = 6;

export const getDuration = ({ start, end }) => end - start;
export const parseTurns = (rows) =>
  rows.map(([start, end, label, risk, text, suggestion]) => ({ start, end, label, risk, text, suggestion }));
export const parseRegions = (rows) =>
  rows.map(([start, end, kind, risk, text]) => ({ start, end, label: ERROR_LABELS[kind], kind, risk, text }));

// Returns a lane for each speaker of `turns`. With `mapping` (a Map from hypothesis label to reference label),
// each lane takes the position and color of its speaker in `referenceLanes`.
export function buildSpeakerLanes(turns, mapping = null, referenceLanes = []) {
  const speakers = [...Map.groupBy(turns, (turn) => turn.label)]
    .map(([name, items]) => ({ name, items, seconds: items.reduce((sum, item) => sum + getDuration(item), 0) }))
    .sort((first, second) => second.seconds - first.seconds);
  const overflow = speakers.length > MAX_SPEAKER_LANES ? speakers.splice(MAX_SPEAKER_LANES - 1) : [];
  const findReferenceIndex = (name) => {
    const index = referenceLanes.findIndex(({ label }) => label === mapping.get(name));
    return index < 0 ? referenceLanes.length : index;
  };
  speakers.sort((first, second) =>
    findReferenceIndex(first.name) - findReferenceIndex(second.name) || collator.compare(first.name, second.name));
  const lanes = speakers.map(({ name, items }, index) => {
    if (!mapping) return { label: name, color: `speaker-${index % SPEAKER_COLOR_COUNT}`, items };
    const color = referenceLanes[findReferenceIndex(name)]?.color ?? "neutral";
    return { label: mapping.has(name) ? `${name} → ${mapping.get(name)}` : `${name} (unmapped)`, color, items };
  });
  if (overflow.length) {
    lanes.push({ label: `${overflow.length} others`, color: "neutral", items: overflow.flatMap(({ items }) => items) });
  }
  return lanes;
}

// Returns a lane for each kind of error. With `drawsRisk`, an item's height is its risk.
export const buildErrorLanes = (regions, drawsRisk) =>
  Object.entries(ERROR_LABELS).map(([kind, label]) =>
    ({ label, color: kind, drawsRisk, items: regions.filter((region) => region.kind === kind) }));

export function describeItem({ start, end, label, risk, text }) {
  const fields = [`${formatTimestamp(start)} to ${formatTimestamp(end)}`, label, risk != null && `${formatPercent(risk, 0)} risk`, text];
  return fields.filter(Boolean).join("  ·  ");
}
