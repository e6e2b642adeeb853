// Number and time formatting. Rates are fractions and times are seconds.

export const ERROR_LABELS = { miss: "Miss", false_alarm: "False alarm", confusion: "Confusion" };
export const collator = new Intl.Collator(undefined, { numeric: true });

export const formatPercent = (rate, decimals = 1) => (rate == null ? "–" : `${(100 * rate).toFixed(decimals)}%`);
export const formatInterval = ([low, high], decimals = 0) => `${(100 * low).toFixed(decimals)}–${formatPercent(high, decimals)}`;
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
// Math.max(...values) overflows the call stack on long arrays.
export const findMax = (values, initial) => values.reduce((max, value) => Math.max(max, value), initial);

export function formatTimestamp(seconds, decimals = 1) {
  const scale = 10 ** decimals;
  const ticks = Math.round(seconds * scale);
  const minutes = Math.floor(ticks / (60 * scale));
  const remainder = ((ticks % (60 * scale)) / scale).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  if (minutes < 60) return `${minutes}:${remainder}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${remainder}`;
}

// Returns the smallest of `steps` that divides `extent` into at most `maxCount` ticks.
export const selectTickStep = (extent, maxCount, steps) => steps.find((step) => extent / step <= maxCount) ?? extent;
export const selectRateStep = (maxRate) => selectTickStep(maxRate, 5, [0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10]);
