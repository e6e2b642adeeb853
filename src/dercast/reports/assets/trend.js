// Pooled estimates by group. Series differ in marker and dash pattern as well as in color.

import { createCard, createElement, createSvgElement } from "./dom.js";
import { clamp, findMax, formatPercent, selectRateStep } from "./format.js";
import { SPEAKER_COLOR_COUNT } from "./lanes.js";

const TREND_HEIGHT = 260;
const MARKER_PATHS = ["M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "M-4-4h8v8h-8z", "M0-5l5 9h-10z", "M0-5l5 5-5 5-5-5z"];
const DASH_PATTERNS = ["none", "7 4", "2 3"];

// `trend` is { groups, positions, findings, series: [{ name, points: [{ group, der, interval, change, is_worst }] }] }.
// `positions` has each group's time, or is null if the groups have no order.
export function createTrendCard(trend, columnName) {
  const plot = createElement("div.trend");
  new ResizeObserver(() => plot.clientWidth && plot.replaceChildren(drawTrend(trend, plot.clientWidth))).observe(plot);
  const legend = createElement("ul.legend", {}, trend.series.map(({ name }, index) =>
    createElement("li", {},
      createSvgElement("svg", { width: 36, height: 12, "aria-hidden": "true" }, drawLine(index, [[0, 6], [36, 6]]), drawMarker(index, 18, 6)),
      name)));
  const hasIntervals = trend.series.some(({ points }) => points.some(({ interval }) => interval));
  const hasChanges = trend.series.some(({ points }) => points.some(({ change }) => change != null));
  return createCard(`Estimated DER by ${columnName}`,
    createElement("ul.findings", {}, trend.findings.map((finding) => createElement("li", {}, finding))),
    trend.series.length > 1 && legend, plot,
    hasIntervals && createElement("p.help", {}, "The shading is the 90% prediction interval."),
    hasChanges && createElement("p.help", {}, "A ring marks a change from the preceding values."));
}

const getSeriesColor = (seriesIndex) => `var(--speaker-${seriesIndex % SPEAKER_COLOR_COUNT})`;

function drawLine(seriesIndex, vertices) {
  const strokeDasharray = DASH_PATTERNS[seriesIndex % DASH_PATTERNS.length];
  const style = { fill: "none", stroke: getSeriesColor(seriesIndex), strokeWidth: 2, strokeDasharray };
  return createSvgElement("polyline", { points: vertices.join(" "), style });
}

function drawMarker(seriesIndex, x, y, tooltip, scale = 1) {
  return createSvgElement("path", {
    d: MARKER_PATHS[seriesIndex % MARKER_PATHS.length],
    transform: `translate(${x} ${y}) scale(${scale})`,
    style: { fill: getSeriesColor(seriesIndex) },
  }, tooltip && createSvgElement("title", {}, tooltip));
}

function drawTrend({ groups, series, positions }, width) {
  const isOrdered = positions != null;
  const [left, bottom] = [44, TREND_HEIGHT - 28];
  const indexByGroup = new Map(groups.map((group, index) => [group, index]));
  const maxRate = findMax(series.flatMap(({ points }) => points.map(({ der, interval }) => interval?.[1] ?? der)), 0.05);
  const step = selectRateStep(maxRate);
  const stepCount = Math.ceil(maxRate / step);
  const groupWidth = (width - left) / groups.length;
  const coordinates = positions ?? [...groups.keys()];
  const minCoordinate = -findMax(coordinates.map((coordinate) => -coordinate), -Infinity);
  const extent = findMax(coordinates, -Infinity) - minCoordinate;
  const padding = isOrdered ? 12 : groupWidth / 2;
  const computeX = (group) =>
    left + padding + (width - left - 2 * padding) * (extent ? (coordinates[indexByGroup.get(group)] - minCoordinate) / extent : 0.5);
  const computeY = (rate) => bottom - ((bottom - 24) * rate) / (stepCount * step);

  const gridLines = Array.from({ length: stepCount + 1 }, (_, index) => index * step).flatMap((rate) => [
    createSvgElement("line", { x1: left, x2: width, y1: computeY(rate), y2: computeY(rate) }),
    createSvgElement("text", { x: left - 8, y: computeY(rate) + 4, "text-anchor": "end" }, formatPercent(rate, 0)),
  ]);
  const labelWidth = 7 * Math.min(findMax(groups.map((group) => group.length), 3), 16) + 16;
  const labels = [];
  let previousLabelX = -Infinity;
  for (const group of groups) {
    const x = clamp(computeX(group), labelWidth / 2, width - labelWidth / 2);
    if (x - previousLabelX < labelWidth) continue;
    previousLabelX = x;
    labels.push(
      createSvgElement("line", { x1: computeX(group), x2: computeX(group), y1: bottom, y2: bottom + 6 }),
      createSvgElement("text", { x, y: bottom + 20, "text-anchor": "middle" },
        group.length > 16 ? `${group.slice(0, 7)}…${group.slice(-8)}` : group));
  }

  const seriesElements = series.map(({ name, points }, seriesIndex) => {
    const isConnected = isOrdered && points.length > 1;
    const seriesSpacing = isOrdered ? 0 : Math.min(16, groupWidth / series.length);
    const computePointX = ({ group }) => computeX(group) + seriesSpacing * (seriesIndex - (series.length - 1) / 2);
    const computeBound = (point, boundIndex, offsetX = 0) => [computePointX(point) + offsetX, computeY(point.interval[boundIndex])];
    const intervalPoints = points.filter(({ interval }) => interval);
    const polygons = isConnected
      ? [[...intervalPoints.map((point) => computeBound(point, 0)), ...intervalPoints.map((point) => computeBound(point, 1)).reverse()]]
      : intervalPoints.map((point) => [[0, -6], [0, 6], [1, 6], [1, -6]].map((corner) => computeBound(point, ...corner)));
    const formatTooltip = ({ group, der }) => [group, name, formatPercent(der)].filter(Boolean).join(", ");
    return createSvgElement("g", {},
      polygons.map((vertices) =>
        createSvgElement("polygon", { points: vertices.join(" "), style: { fill: getSeriesColor(seriesIndex), opacity: 0.14 } })),
      isConnected && drawLine(seriesIndex, points.map((point) => [computePointX(point), computeY(point.der)])),
      points.map((point) =>
        drawMarker(seriesIndex, computePointX(point), computeY(point.der), formatTooltip(point), clamp(groupWidth / 12, 0.4, 1))),
      points.filter(({ change }) => change != null).map((point) =>
        createSvgElement("circle", {
          class: "change", cx: computePointX(point), cy: computeY(point.der), r: 8,
          style: { fill: "none", stroke: "var(--confusion)", strokeWidth: 2 },
        })),
      points.filter((point) => point.is_worst).map((point) =>
        createSvgElement("text", {
          class: "worst", x: Math.min(computePointX(point), width - 20), y: computeY(point.der) - 13, "text-anchor": "middle",
          style: { fill: "var(--text)", fontWeight: 600, fontSize: "12px" },
        }, "Worst")));
  });
  const attributes = { viewBox: `0 0 ${width} ${TREND_HEIGHT}`, role: "img", "aria-label": "A plot of the estimates in the table below" };
  return createSvgElement("svg", attributes, gridLines, labels, seriesElements);
}
