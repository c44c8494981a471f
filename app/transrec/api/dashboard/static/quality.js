// A model's held-out figures beside the baseline's.

import { bars } from "./charts.js";
import { h } from "./dom.js";
import { count, percent } from "./format.js";

const BASELINE = "var(--baseline)";

export const measuredOn = ({ requests, protocol }) =>
  `On ${count(requests)} held-out events: ${protocol === "time" ? "the newest, replayed in order" : "one item a user"}.`;

export function qualityBars(algorithm, quality) {
  const metrics = [
    ["hr", `Hit rate@${quality.k}`, "The next item is in the list"],
    ["ndcg", `nDCG@${quality.k}`, "The same, worth more near the top"],
    ["coverage", "Coverage", "Share of the catalogue that is shown"],
  ];
  const pair = (name) => [
    { label: algorithm, value: quality[name] },
    { label: "popular", value: quality.baseline[name], colour: BASELINE },
  ];
  return metrics.map(([name, title, meaning]) =>
    h(".metric", h("h3", title, h("small", meaning)), bars(pair(name), percent)),
  );
}
