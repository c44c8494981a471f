// Charts, drawn with HTML and CSS so that they fit any width.

import { h } from "./dom.js";
import { compact, percent, signed } from "./format.js";

export const colour = (series) => `var(--series-${series % 6})`;

export const legend = (names, colours = names.map((_, series) => colour(series))) =>
  h(
    "ul.legend",
    names.map((name, series) => h("li", { "--colour": colours[series] }, name)),
  );

/** Round values from `low` to `high` that cover the range in three or four steps. */
function ticksOf(low, high) {
  const rough = (high - low || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, tick) => (first + tick) * step);
}

const frame = (label, ticks, labels, plot) =>
  h(
    ".chart",
    { role: "img", "aria-label": label },
    h(
      ".y-axis",
      ticks.toReversed().map((tick) => h("span", compact(tick))),
    ),
    h(".plot", { "--steps": ticks.length - 1 }, plot),
    h(
      ".x-axis",
      labels.map((text) => h("span", text)),
    ),
  );

/** Stacked columns. `series` holds one array of counts for each colour. */
export function columns(label, series, labels, describe) {
  const totals = series[0].map((_, bin) => series.reduce((sum, counts) => sum + counts[bin], 0));
  const ticks = ticksOf(0, Math.max(4, ...totals));
  const block = (counts, bin, place) => h("i", { "--size": counts[bin] / ticks.at(-1), "--colour": colour(place) });
  const column = (total, bin) =>
    h(
      "div",
      { title: describe(bin, total) },
      series.map((counts, place) => block(counts, bin, place)),
    );
  return frame(label, ticks, labels, h(".columns", totals.map(column)));
}

/** `series` holds one array of [x, y] points for each colour. */
export function lines(label, series, formatX) {
  const [xs, ys] = [0, 1].map((axis) => series.flat().map((point) => point[axis]));
  const [left, right] = [Math.min(...xs), Math.max(...xs)];
  // Not from zero, which would flatten a loss. Yet wide enough that the ticks' three digits differ.
  const [low, high] = [Math.min(...ys), Math.max(...ys)];
  const ticks = ticksOf(low, Math.max(high, low + Math.abs(low) / 5));
  const place = ([x, y]) => [(x - left) / (right - left || 1), (ticks.at(-1) - y) / (ticks.at(-1) - ticks[0])];
  // The first point twice, so that a line of one point shows as a dot.
  const line = (points, index) =>
    h("polyline", { points: [points[0], ...points].map(place), "--colour": colour(index) });
  const plot = h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, series.map(line));
  return frame(label, ticks, [left, (left + right) / 2, right].map(formatX), plot);
}

/** Rows of { label, value, colour, hint }. Negative values reach left from a shared zero. */
export function bars(rows, format) {
  const values = rows.map((row) => row.value);
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const bar = ({ value, colour: fill = colour(0) }) =>
    h("i", {
      "--from": (Math.min(0, value) - low) / span,
      "--size": Math.abs(value) / span,
      "--colour": value < 0 ? "var(--less)" : fill,
    });
  return h(
    "dl.bars",
    rows.map((row) => [
      h("dt", { title: row.hint ?? row.label }, row.label),
      h("dd", h(".track", bar(row)), h("b", format(row.value))),
    ]),
  );
}

/** A lift and its interval around a line at zero. The track runs from the lift `left` to `right`. */
export function interval({ mean, low, high }, left, right) {
  const at = (value) => (value - left) / (right - left);
  const lift = (value) => signed(value, (size) => percent(size, 0));
  const finding = low > 0 ? "better" : high < 0 ? "worse" : "unclear";
  return h(
    ".interval",
    { "data-finding": finding, "--zero": at(0) },
    h(".track", h("i", { "--from": at(low), "--size": at(high) - at(low) }), h("u", { "--from": at(mean) })),
    h("span", h("b", lift(mean)), h("small", ` ${lift(low)} to ${lift(high)}`)),
  );
}
