// The explanation of one recommendation.

import { bars, colour } from "./charts.js";
import { card, h } from "./dom.js";
import { decimal, digitsFor, percent, signed, titleOf, words } from "./format.js";

export function whyCard({ item_id: id, score, parts, because, attention, distance }, attributes) {
  const title = (item) => titleOf(item, attributes.get(item));
  const effect = (value) => signed(value, (size) => decimal(size, digitsFor(score)));
  const shares = Object.entries(parts)
    .filter(([, value]) => value !== 0)
    .map(([name, value]) => ({ label: words(name), value }))
    .sort((a, b) => b.value - a.value);
  const causes = because.map((cause) => ({ label: title(cause.item_id), value: cause.effect, colour: colour(1) }));
  return card(
    `Why ${title(id)}?`,
    null,
    h("h3", `A score of ${decimal(score, digitsFor(score))}`, h("small", "The sum of these parts")),
    bars(shares, effect),
    causes.length > 0 && [h("h3", "Because of", h("small", "What each item adds to the score")), bars(causes, effect)],
    attention && [
      h("h3", "Attention", h("small", `Distance ‖p + r − q‖² = ${decimal(distance)}`)),
      attentionColumns(attention),
      h("a", { href: "#/memory" }, "What the memory slots stand for"),
    ],
  );
}

function attentionColumns(weights) {
  const column = (weight, slot) =>
    h("li", h("b", percent(weight, 0)), h("i", { "--size": weight / Math.max(...weights) }), h("small", slot + 1));
  return h("ol.attention", { "aria-label": "Attention on each memory slot" }, weights.map(column));
}
