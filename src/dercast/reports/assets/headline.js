// A DER as a stacked bar of its components, with the prediction interval as a bracket on the same scale.

import { createElement, formatCssFraction } from "./dom.js";
import { ERROR_LABELS, findMax, formatInterval, formatPercent, selectRateStep } from "./format.js";

// Returns a card for each `{ label, der, interval, components, caption, interval_label, interval_decimals }`, all on one scale.
export function createHeadlines(headlines) {
  const maxRate = findMax(headlines.map(({ der, interval }) => interval?.[1] ?? der ?? 0), 0.4);
  return headlines.map((headline) => createHeadline(headline, maxRate));
}

function createHeadline({ label, der, interval, components, caption, ...style }, maxRate) {
  const { interval_label: intervalLabel = "90% prediction interval", interval_decimals: decimals = 0 } = style;
  const segments = components ? Object.entries(components) : [["total", der ?? 0]];
  const step = selectRateStep(maxRate);
  const ticks = Array.from({ length: Math.ceil(maxRate / step - 1e-9) + 1 }, (_, index) => index * step);
  const scaleRate = (rate) => formatCssFraction(rate, ticks.at(-1));
  return createElement("section.card.headline", {},
    createElement("div", {},
      createElement("h2", {}, label),
      createElement("p.der", {}, formatPercent(der)),
      interval && createElement("p", {}, `${intervalLabel} `, createElement("strong", {}, formatInterval(interval, decimals))),
      caption && createElement("p.muted", {}, caption)),
    createElement("div", {},
      components && createElement("ul.components", {}, segments.map(([kind, rate]) =>
        createElement("li", {},
          createElement(`span.swatch.${kind}`),
          createElement("span.muted", {}, ERROR_LABELS[kind]),
          createElement("strong", {}, formatPercent(rate))))),
      createElement("div", { "aria-hidden": "true" },
        createElement("div.stack", {}, segments.map(([kind, rate]) =>
          createElement(`span.${kind}`, { style: { width: scaleRate(rate) } }))),
        interval && createElement("div.bracket", {
          style: { left: scaleRate(interval[0]), width: scaleRate(interval[1] - interval[0]) },
        }),
        createElement("div.ticks", {}, ticks.map((tick) =>
          createElement("span", { style: { left: scaleRate(tick) } }, formatPercent(tick, 0)))))));
}
